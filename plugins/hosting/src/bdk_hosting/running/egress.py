"""A sandbox's only way out: an HTTP proxy, and forwarded loopback ports, which enforce its `Policy`."""

import asyncio
import contextlib
import re
import socket
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from bdk.errors import ForbiddenError
from bdk_hosting.running.policy import Endpoint, Policy, endpoint_of

MAX_CONNECTIONS = 2048
_CONNECT_SECONDS = 15
_CHUNK = 2**16
_REQUEST = re.compile(r"CONNECT (?P<tunnel>[!-~]+) HTTP/1\.[01]|[A-Z]+ (?P<origin>http://[^\s/?#]+)\S* HTTP/1\.[01]")
_HOP_HEADERS = ("proxy-", "connection:", "keep-alive:")

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Egress:
    def __init__(self, policy: Policy, report: Callable[[str], None]) -> None:
        self._policy = policy
        self._report = report
        self._servers: list[asyncio.Server] = []
        self._connections: set[asyncio.Task[None]] = set()

    async def serve(self, proxy: socket.socket, forwarded: Sequence[socket.socket]) -> None:
        handlers: dict[socket.socket, Callable[[Stream], Awaitable[None]]] = {proxy: self._proxy}
        for listener in forwarded:
            port = listener.getsockname()[1]
            handlers[listener] = partial(self._forward, (self._policy.loopback[port], port))
        for listener, handler in handlers.items():
            self._servers.append(await asyncio.start_server(partial(self._accept, handler), sock=listener))

    def close(self) -> None:
        for server in self._servers:
            server.close()
        for connection in self._connections:
            connection.cancel()

    def _accept(
        self, handler: Callable[[Stream], Awaitable[None]], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        async def handle() -> None:
            with (
                contextlib.closing(writer),
                contextlib.suppress(OSError, EOFError, RuntimeError, asyncio.LimitOverrunError),
            ):
                await handler((reader, writer))

        if len(self._connections) >= MAX_CONNECTIONS:
            writer.close()
            return
        task = asyncio.create_task(handle())
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)

    async def _forward(self, endpoint: Endpoint, inner: Stream) -> None:
        with contextlib.suppress(ForbiddenError):
            await _join(inner, await self._connect(endpoint))

    async def _proxy(self, inner: Stream) -> None:
        reader, writer = inner
        head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), _CONNECT_SECONDS)
        line, *headers = head.decode("latin-1").rstrip("\r\n").split("\r\n")
        request = _REQUEST.fullmatch(line)
        if not request or not (endpoint := endpoint_of(request["tunnel"] or request["origin"])):
            return _refuse(writer, "400 Bad Request", "This is an HTTP proxy.")
        try:
            outer = await self._connect(endpoint)
        except ForbiddenError as error:
            return _refuse(writer, "403 Forbidden", error.message)
        except (OSError, UnicodeError) as error:
            return _refuse(writer, "502 Bad Gateway", f"Cannot reach {endpoint[0]}:{endpoint[1]}: {error}")
        if request["tunnel"]:
            writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        else:
            # One request a connection, since the next may be meant for another host.
            line = f"{line[: request.start('origin')]}/{line[request.end('origin') :].removeprefix('/')}"
            kept = [header for header in headers if not header.lower().startswith(_HOP_HEADERS)]
            outer[1].write("\r\n".join([line, *kept, "Connection: close", "", ""]).encode("latin-1"))
        return await _join(inner, outer)

    async def _connect(self, endpoint: Endpoint) -> Stream:
        try:
            *others, last = await self._policy.addresses(*endpoint)
        except ForbiddenError as error:
            self._report(f"A connection was refused: {error}")
            raise
        for address in others:
            with contextlib.suppress(OSError):
                return await asyncio.wait_for(asyncio.open_connection(address, endpoint[1]), _CONNECT_SECONDS / 5)
        return await asyncio.wait_for(asyncio.open_connection(last, endpoint[1]), _CONNECT_SECONDS)


def _refuse(writer: asyncio.StreamWriter, status: str, reason: str) -> None:
    body = f"{reason}\n".encode()
    head = f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    writer.write(head.encode() + body)


async def _join(inner: Stream, outer: Stream) -> None:
    with contextlib.closing(outer[1]):
        await asyncio.gather(_copy(inner[0], outer[1]), _copy(outer[0], inner[1]))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while chunk := await reader.read(_CHUNK):
            writer.write(chunk)
            await writer.drain()
        writer.write_eof()
    except (OSError, RuntimeError):  # uvloop raises the second for a closed transport.
        writer.close()
