"""The worker's side: an ordinary server with one agent, which trusts its parent's word on callers."""

import asyncio
import contextlib
import gc
import logging
import os
import socket
import sys
from pathlib import Path
from typing import BinaryIO

import msgspec
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from bdk.cli.signals import Signals
from bdk.errors import BdkError
from bdk.threads import in_thread
from bdk_runtime.loading.dotenv import load_env
from bdk_server.access import ADMISSION, Access
from bdk_server.launch import serve
from bdk_server.logs import take_over_logging
from bdk_server.plugin import BEARER_TOKEN
from bdk_server.server import AgentServer
from bdk_server.web.running import fast_loop
from bdk_server.workers.protocol import ENVELOPE_HEADER, STATUS_PATH, Envelope, Orders, Status

log = logging.getLogger("bdk.server")


def main() -> int:
    # The agent's code and its subprocesses must not read the parent's pipe.
    from_parent = os.fdopen(os.dup(0), "rb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    orders = Orders.decode(from_parent.readline())
    take_over_logging(orders.plan.log_style)
    gc.set_threshold(50_000, 10, 10)
    signals = Signals()
    try:
        signals.run(_work(orders, from_parent, signals), fast_loop)
    except BdkError as error:
        if error.kind != "cancelled":
            log.error("%s", error, extra={"agent": orders.plan.locations[0].slug})
        return error.exit_code
    return 0


async def _work(orders: Orders, from_parent: BinaryIO, signals: Signals) -> None:
    async def stopped() -> None:
        causes = [asyncio.create_task(in_thread(from_parent.read)), asyncio.create_task(signals.wait())]
        await asyncio.wait(causes, return_when=asyncio.FIRST_COMPLETED)
        for cause in causes:
            cause.cancel()  # So that a further signal skips the wait.

    location = orders.plan.locations[0]
    load_env(location.root)
    if BEARER_TOKEN.get():
        message = "%s in this agent's .env has no effect: the server has one token for all its agents."
        log.warning(message, BEARER_TOKEN.name, extra={"agent": location.slug})
    with socket.socket(fileno=orders.socket_fd) as listener:
        listener.set_inheritable(False)
        access = Access(orders.plan.settings, orders.token, own_token=orders.token)
        parent, path = os.getppid(), Path(listener.getsockname())
        await serve(orders.plan, listener, access, ready=lambda _: None, stopped=stopped, wrap=_behind_parent)
    if os.getppid() != parent:  # It died, and so left its socket's folder behind.
        with contextlib.suppress(OSError):
            path.unlink()
            path.parent.rmdir()


def _behind_parent(server: AgentServer) -> ASGIApp:
    decoder, header = msgspec.json.Decoder(Envelope), ENVELOPE_HEADER.encode()

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] == STATUS_PATH:
            mount = server.mounts[0]
            status = Status(mount.listed, mount.has_webhooks, await mount.health())
            return await Response(msgspec.json.encode(status))(scope, receive, send)
        envelope = decoder.decode(dict(scope["headers"])[header])
        scope["headers"] = [pair for pair in scope["headers"] if pair[0] != header]
        scope[ADMISSION], scope["client"] = envelope.admission, envelope.client
        return await server(scope, receive, send)

    return app


if __name__ == "__main__":
    sys.exit(main())
