"""Runs an ASGI app on a socket. In a command, whose `new_loop` returns `fast_loop()`:

with listen("127.0.0.1", port) as listener:
    async with HttpServer(app, listener).running() as http:
        self.console.line(f"Listening on {address_url(listener)}")
        await self.until_stopped()
        await http.finish(timeout=5)
"""

import asyncio
import contextlib
import logging
import socket
import sys
from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Any, cast

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from bdk_server.web.gateway import MAX_BODY_BYTES, Gateway
from bdk_server.web.ports import BACKLOG

# Longer than the 60 s after which common load balancers drop an idle connection themselves.
KEEP_ALIVE_SECONDS = 75
MAX_HEAD_BYTES = 64 * 2**10
STALL_SECONDS = 60.0


def fast_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


class HttpServer:
    """uvicorn behind a `Gateway`. The app gets no lifespan events: set it up around `running`."""

    def __init__(
        self,
        app: ASGIApp,
        listener: socket.socket,
        max_body_bytes: int = MAX_BODY_BYTES,
        *,
        also: socket.socket | None = None,
    ) -> None:
        self._gateway = Gateway(app, max_body_bytes)
        self._listeners = [listener, also] if also else [listener]
        self._connecting: set[asyncio.Task[object]] = set()
        config = uvicorn.Config(
            self._gateway,
            http=cast("type[asyncio.Protocol]", self._new_protocol),
            ws="websockets-sansio",
            interface="asgi3",
            lifespan="off",
            log_config=None,
            access_log=False,
            # The loopback rules need the true peer.
            proxy_headers=False,
            server_header=False,
            backlog=BACKLOG,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=2,
        )
        self._uvicorn = _Uvicorn(config)
        logging.getLogger("uvicorn.error").addFilter(_is_news)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator["HttpServer"]:
        serving = asyncio.create_task(self._uvicorn.serve(self._listeners))
        await asyncio.wait([serving, self._uvicorn.accepting], return_when=asyncio.FIRST_COMPLETED)
        if serving.done():
            serving.result()
        try:
            yield self
        finally:
            await self.finish(0)
            self._uvicorn.should_exit = True
            await serving

    def stop_accepting(self) -> None:
        """Refuse new connections, and close each open one after its current response."""
        for server in self._uvicorn.servers:
            server.close()
        for connection in list(self._uvicorn.server_state.connections):
            connection.shutdown()

    async def finish(self, timeout: float) -> None:
        """Give requests `timeout` seconds, and end the streams that have fallen silent."""
        self.stop_accepting()
        await self._gateway.close(timeout)

    def _new_protocol(self, **options: Any) -> "_BoundedProtocol":
        """Also accepts the connections that wait behind this one.

        uvloop takes one for each pass of the loop, so in a busy server a burst would trickle in.
        """
        loop, protocol = asyncio.get_running_loop(), partial(_BoundedProtocol, **options)
        for listener in self._listeners:
            with contextlib.suppress(OSError):  # None waits. Any other failure is the loop's own to meet.
                for _ in range(BACKLOG):
                    task = loop.create_task(loop.connect_accepted_socket(protocol, listener.accept()[0]))
                    self._connecting.add(task)
                    task.add_done_callback(self._connecting.discard)
        return protocol()


class _BoundedProtocol(HttpToolsProtocol):
    """On its own, uvicorn buffers a request's head without limit, and waits for ever for a client to send or read."""

    _head_bytes: int | None = None
    _stall: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_more()
        self._watch_for_stall()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stall.cancel()
        self._unset_keepalive_if_required()
        super().connection_lost(exc)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._stall.cancel()
        self._watch_for_stall()

    def _watch_for_stall(self, unsent_before: int = 0) -> None:
        """Not only while paused: closing also waits for the last few bytes to be read."""
        unsent = self.transport.get_write_buffer_size()
        if 0 < unsent == unsent_before:
            self.transport.abort()
        elif unsent or not self.transport.is_closing():
            self._stall = self.loop.call_later(STALL_SECONDS, self._watch_for_stall, unsent)

    def _expect_more(self) -> None:
        """With uvicorn's timer for idle connections, which any data cancels."""
        self.timeout_keep_alive_task = self.loop.call_later(self.timeout_keep_alive, self._on_silence)

    def _on_silence(self) -> None:
        # It may be the app that keeps the client waiting.
        if self.flow.read_paused or (self.cycle and self.cycle.waiting_for_100_continue):
            self._expect_more()
        else:
            self.timeout_keep_alive_handler()

    def data_received(self, data: bytes) -> None:
        # The read in which a head begins is not counted, as it may hold the end of the request before.
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)
        if (self._head_bytes or 0) > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The URL and headers are over the limit of {MAX_HEAD_BYTES // 2**10} KiB.")
        is_our_turn = self.cycle and not (self.cycle.more_body or self.cycle.response_complete)
        if not is_our_turn and self.transport.get_protocol() is self:  # A WebSocket has a protocol of its own.
            self._expect_more()

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()


class _Uvicorn(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.accepting: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self.accepting.set_result(None)

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


def _is_news(record: logging.LogRecord) -> bool:
    # The gateway leaves a response incomplete on purpose, and logs the cause itself.
    # A connection that outlasts the shutdown with no task is only a client that does not read.
    return "without completing" not in str(record.msg) and not record.getMessage().startswith("Cancel 0 running")
