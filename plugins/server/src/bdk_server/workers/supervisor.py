"""The server's side of a worker: starts it, starts it again if it dies, and forwards its requests."""

import asyncio
import contextlib
import logging
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
from attrs import evolve
from starlette.types import Receive, Scope, Send

from bdk.backoff import Backoff
from bdk.errors import BdkError, UnavailableError, UnsupportedError, describe
from bdk.interpreter import launch_for
from bdk.processes import end
from bdk.serving import ListedAgent
from bdk_runtime.loading.discovery import Location
from bdk_server.access import Access
from bdk_server.launch import Plan
from bdk_server.plugin import BEARER_TOKEN
from bdk_server.web.ports import listen_unix
from bdk_server.workers.protocol import STATUS_PATH, Envelope, Orders, Status
from bdk_server.workers.proxy import ORIGIN, forward, open_client

log = logging.getLogger("bdk.server")

FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 30
SLOW_SECONDS = 30
EXIT_SECONDS = 8
"""What a worker gets, beyond the grace period, to store its state before it is killed."""


class Worker:
    def __init__(self, plan: Plan, location: Location, access: Access) -> None:
        self.listed = _unloaded(location)
        self.has_webhooks = False
        siblings = tuple(_unloaded(other) for other in plan.locations if other != location)
        self._plan = evolve(plan, locations=[location], siblings=siblings)
        self._root = location.root
        self._access = access
        self._ready = False
        self._restarts = 0
        self._supervising: asyncio.Task[None] | None = None

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator["Worker"]:
        """The process starts at once; `started` waits for it."""
        if sys.platform == "win32":
            raise UnsupportedError(f"{self._root} needs a worker process, which Windows lacks. Serve it with --slug.")
        with tempfile.TemporaryDirectory(prefix="bdk-") as folder:
            self._socket = Path(folder, "http")
            async with open_client(str(self._socket)) as self._client:
                await self._spawn()
                try:
                    yield self
                finally:
                    await self._stop(0, hurry=True)

    async def started(self) -> None:
        await self._await_ready()
        self._supervising = asyncio.create_task(self._supervise())

    async def handle(self, path: str, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._ready:
            raise UnavailableError(f"The agent {self.listed.slug} is restarting. Try again.", code="agent_unavailable")
        admission = evolve(self._access.admit(scope), loopback=self._access.is_loopback(scope))
        await forward(self._client, Envelope(admission, scope.get("client")), scope, receive, send)

    async def health(self) -> dict[str, Any]:
        worker = {"pid": self._process.pid, "restarts": self._restarts, "running": self._ready}
        if self._ready:
            with contextlib.suppress(aiohttp.ClientError, TimeoutError):
                async with asyncio.timeout(10):
                    return {**(await self._status()).health, "worker": worker}
        return {"status": "degraded", "worker": worker}

    async def drain(self, timeout: float) -> None:
        await self._stop(timeout, hurry=False)

    async def _spawn(self) -> None:
        argv, env = launch_for(self._root, module="bdk_server.workers.child")
        env.pop(BEARER_TOKEN.name, None)
        self._socket.unlink(missing_ok=True)
        # Only the worker keeps the socket open, so that no request waits for one that has died.
        with listen_unix(self._socket) as listener:
            descriptor = listener.fileno()
            # In a session of its own, Ctrl-C reaches only the server, which then drains it.
            self._process = await asyncio.create_subprocess_exec(
                *argv, env=env, stdin=subprocess.PIPE, pass_fds=[descriptor], start_new_session=True
            )
        assert self._process.stdin
        self._process.stdin.write(Orders(self._plan, descriptor, self._access.own_token).encode())

    async def _status(self) -> Status:
        async with self._client.get(ORIGIN + STATUS_PATH, raise_for_status=True) as response:
            status = msgspec.json.decode(await response.read(), type=Status)
        self.listed, self.has_webhooks = status.listed, status.has_webhooks
        self._access.has_webhooks |= status.has_webhooks
        return status

    async def _await_ready(self) -> None:
        # The request waits in the socket's queue until the worker accepts it.
        answer, exit_ = asyncio.create_task(self._status()), asyncio.create_task(self._process.wait())
        try:
            while not (answer.done() or exit_.done()):
                done, _ = await asyncio.wait([answer, exit_], timeout=SLOW_SECONDS, return_when=asyncio.FIRST_COMPLETED)
                if not done:
                    log.warning("The agent %s is still loading. Its code may block on import.", self.listed.slug)
            if not answer.done() or answer.exception():
                await self._end_process(EXIT_SECONDS)
                message = f"The agent {self.listed.slug} did not start (status {self._process.returncode})."
                raise BdkError(f"{message} The log above has the cause.", code="worker_failed")
        finally:
            answer.cancel()
            exit_.cancel()
        self._ready = True

    async def _supervise(self) -> None:
        backoff = Backoff(FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS, steady=LONGEST_PAUSE_SECONDS)
        fields = {"agent": self.listed.slug}
        while True:
            status = await self._process.wait()
            self._ready = False
            pause = backoff.failed()
            log.error("The worker exited with status %s. It starts again in %.1f s.", status, pause, extra=fields)
            await asyncio.sleep(pause)
            self._restarts += 1
            try:
                await self._spawn()
                await self._await_ready()
            except (BdkError, OSError) as error:
                log.error("%s", describe(error), extra=fields)

    async def _stop(self, timeout: float, *, hurry: bool) -> None:
        if self._supervising:
            self._supervising.cancel()
            await asyncio.wait([self._supervising])
        if hurry and self._process.returncode is None:
            self._process.terminate()
        await self._end_process(timeout + EXIT_SECONDS)

    async def _end_process(self, timeout: float) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        try:
            await asyncio.wait_for(self._process.wait(), timeout)
        except TimeoutError:
            await end(self._process, group=True)


def _unloaded(location: Location) -> ListedAgent:
    return ListedAgent(slug=location.slug, prefix=f"/{location.slug}", name=location.slug)
