"""The control plane's routes. A bridge is its owner's alone: to the rest of the team it does not exist.

The router is public, since a connection shows a token and no key. So each route authenticates first.
"""

import asyncio
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from fastapi import APIRouter, Request, Response, WebSocket

from bdk.accounts import ControlPlane, Member
from bdk.clock import derived_id, timestamp
from bdk.errors import ConflictError, NotFoundError, UnavailableError
from bdk.network import read_body
from bdk.private_files import write_private
from bdk_acp.bridge import frames
from bdk_acp.bridge.link import Link
from bdk_acp.bridge.tokens import Lease, Tokens

MAX_BRIDGES = 100
RETURN_SECONDS = 5
"""How long a request waits for a bridge that may be reconnecting."""
_PASSED = ("content-type", "accept", "idempotency-key")
_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]


class Bridges:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._tokens = Tokens(plane)
        self._links: dict[tuple[Path, str], Link] = {}
        self._arrival = asyncio.Condition()

    async def listing(self, request: Request) -> dict[str, Any]:
        file = self._file(self._plane.member(request.scope))
        known = sorted(_known(file).items())
        return {"bridges": [{"name": n, "online": (file, n) in self._links, "connectedAt": at} for n, at in known]}

    async def token(self, request: Request, name: str) -> Response:
        body = msgspec.json.encode(self._tokens.issue(request.scope, name))
        return Response(body, media_type="application/json", headers={"cache-control": "no-store"})

    async def connect(self, socket: WebSocket, name: str) -> None:
        token = socket.headers.get("authorization", "").partition(" ")[2]
        grant = self._tokens.redeem(token, frames.bridge_name(name))
        file, name = key = self._file(grant.member), grant.name
        known = _known(file)
        if name not in known and len(known) >= MAX_BRIDGES:
            if not (idle := [each for each in known if (file, each) not in self._links]):
                raise ConflictError(f"You have {MAX_BRIDGES} bridges online, which is the limit.")
            del known[min(idle, key=known.__getitem__)]
        write_private(file, json.dumps(known | {name: timestamp()}))
        await socket.accept()
        old, link = self._links.get(key), Link(socket)
        self._links[key] = link
        lease = Lease(self._tokens, grant)
        lapse = asyncio.create_task(lease.until_lapsed())
        tasks = [asyncio.create_task(link.read(lease.renew)), lapse]
        try:
            async with self._arrival:
                self._arrival.notify_all()
            if old:
                await old.close(frames.REPLACED)
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            if self._links.get(key) is link:
                del self._links[key]
            await link.close(frames.LAPSED if lapse.done() else 1000)

    async def forward(self, request: Request, name: str) -> Response:
        key = self._file(self._plane.member(request.scope)), frames.bridge_name(name)
        if key not in self._links and key[1] not in _known(key[0]):
            raise NotFoundError(f"You have no bridge {name}. bdk bridges lists yours.", code="unknown_bridge")
        body = await read_body(request.stream(), frames.MAX_REQUEST_BYTES, request.headers.get("content-length"))
        with suppress(TimeoutError):
            async with asyncio.timeout(RETURN_SECONDS), self._arrival:
                await self._arrival.wait_for(lambda: key in self._links)
        if key not in self._links:
            raise UnavailableError(f"The bridge {name} is offline. Run bdk bridge there.", code="bridge_offline")
        query = request.scope["query_string"]
        path = request.scope["raw_path"].split(b"/", 4)[-1] + (b"?" + query if query else b"")
        headers = {header: request.headers[header] for header in _PASSED if header in request.headers}
        return self._links[key].relay(request.method, "/" + path.decode("latin-1"), headers, body)

    def _file(self, member: Member) -> Path:
        return self._plane.state_dir / "bridges" / f"{derived_id('owner', member.team, member.user)}.json"


def _known(file: Path) -> dict[str, str]:
    """When each of one owner's bridges last connected."""
    return json.loads(file.read_bytes()) if file.exists() else {}


def router(plane: ControlPlane) -> APIRouter:
    bridges, routes = Bridges(plane), APIRouter()
    routes.add_api_route("/v1/bridges", bridges.listing)
    routes.add_api_route("/v1/bridges/{name}/token", bridges.token, methods=["POST"])
    routes.add_api_websocket_route("/v1/bridges/{name}", bridges.connect)
    routes.add_api_route("/v1/bridges/{name}/{path:path}", bridges.forward, methods=_METHODS, include_in_schema=False)
    return routes
