"""A third party's pack. `support.pack_env` installs it for one process."""

import asyncio
import logging
import os

from bdk.plugin import OptionsSpec, RouterSpec, ServiceSpec, hookimpl

HERE = __name__


@hookimpl
def bdk_options():
    return [OptionsSpec(f"sample-{command}", command, f"{HERE}:OPTIONS") for command in ("serve", "dev")]


@hookimpl
def bdk_routers():
    return [
        RouterSpec("sample", f"{HERE}:private"),
        RouterSpec("sample-public", f"{HERE}:public", public=True),
        RouterSpec("sample-skills", f"{HERE}:public", part="skills"),
        RouterSpec("sample-broken", f"{HERE}:broken"),
    ]


@hookimpl
def bdk_services():
    return [ServiceSpec("sample", f"{HERE}:Leased", leased=True), ServiceSpec("sample-failing", f"{HERE}:Failing")]


def __getattr__(name):
    if name != "OPTIONS":
        raise AttributeError(name)
    from bdk.cli.options import value_option

    return [value_option("colour", "Any colour.")]


def private(mount):
    from fastapi import APIRouter, Request, WebSocket

    from bdk import errors

    router = APIRouter(prefix="/v1/sample")

    @router.get("/who")
    async def who(request: Request):
        caller = mount.caller(request.scope)
        return {
            "principal": caller.principal,
            "operator": caller.is_operator,
            "colour": mount.server.settings.options.get("colour"),
            "routers": sorted(mount.routers),
            "agents": [agent.slug for agent in mount.server.agents],
            "pid": os.getpid(),
            "flavour": os.environ.get("FLAVOUR"),
        }

    @router.get("/raise/{name}")
    async def fail(name: str):
        raise getattr(errors, name, RuntimeError)(f"because {os.environ.get('SAMPLE_API_KEY', 'so')}")

    @router.post("/log")
    async def write_log(text: str, times: int = 1):
        for _ in range(times):
            logging.getLogger("sample").warning("%s", text, extra={"colour": "red"})

    @router.post("/size")
    async def size(request: Request):
        return sum([len(chunk) async for chunk in request.stream()])

    @router.websocket("/echo")
    async def echo(socket: WebSocket):
        await socket.accept()
        await socket.send_text(f"{await socket.receive_text()} {mount.caller(socket.scope).principal}")
        await socket.close(4000, "done")

    return router


def public(mount):
    from fastapi import APIRouter, Request

    router = APIRouter()

    @router.get("/v1/sample/peer")
    async def peer(request: Request):
        return {"loopback": mount.is_loopback(request.scope)}

    return router


def broken(mount):
    raise ValueError("no router today")


class Leased:
    def __init__(self, mount):
        self.journal = mount.host.state_dir / "journal"

    async def start(self):
        self.note("start")

    async def drain(self):
        await asyncio.sleep(0.01)
        self.note("drain")

    async def health(self):
        from bdk.serving import Health

        return Health(details={"pid": os.getpid()})

    def note(self, what):
        with self.journal.open("a") as file:
            file.write(f"{what} {os.getpid()}\n")


class Failing(Leased):
    async def start(self):
        raise ValueError("no service today")
