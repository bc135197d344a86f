"""The control plane's end of one bridge's connection."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count

from fastapi import Response, WebSocket, WebSocketDisconnect
from starlette.types import Receive, Scope, Send

from bdk.errors import BdkError, OverloadedError
from bdk_acp.bridge import frames

_RETURNED = ("content-type", "content-encoding", "retry-after")
_INERT = {"content-security-policy": "sandbox", "x-content-type-options": "nosniff", "cache-control": "no-store"}
"""A page from someone's machine must not act with the control plane's origin."""

Replies = asyncio.Queue[frames.Head | frames.Chunk | frames.End]


class DroppedError(BdkError):
    kind = "unknown_outcome"
    default_code = "bridge_dropped"


class Link:
    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket
        self._ids = count()
        self._exchanges: dict[int, Replies] = {}

    async def read(self, renew: Callable[[str], bool]) -> None:
        """Until the connection ends, the bridge breaks the protocol, or `renew` refuses its token."""
        with suppress(WebSocketDisconnect, KeyError, ValueError, RuntimeError):
            while True:
                frame = frames.from_bridge.decode(await self._socket.receive_bytes())
                if isinstance(frame, frames.Renew):
                    if not renew(frame.token):
                        return
                elif replies := self._exchanges.get(frame.id):
                    is_long = isinstance(frame, frames.Chunk) and len(frame.data) > frames.CHUNK_BYTES
                    if is_long or replies.qsize() > frames.WINDOW + 1:
                        return
                    replies.put_nowait(frame)

    async def close(self, code: int = 1000) -> None:
        for number, replies in self._exchanges.items():
            replies.put_nowait(frames.End(number, is_whole=False))
        with suppress(WebSocketDisconnect, RuntimeError, OSError):
            await self._socket.close(code)

    def relay(self, method: str, path: str, headers: dict[str, str], body: bytes) -> Response:
        return _Relayed(lambda send: self._exchange(frames.Request(next(self._ids), method, path, headers, body), send))

    async def _exchange(self, request: frames.Request, send: Send) -> None:
        if len(self._exchanges) >= frames.MAX_EXCHANGES:
            raise OverloadedError(f"The bridge has {frames.MAX_EXCHANGES} requests open, which is the limit.")
        replies = self._exchanges[request.id] = Replies()
        try:
            head = await replies.get() if await self._send(request) else None
            if not isinstance(head, frames.Head):
                raise DroppedError("The bridge's connection dropped. The request may have taken effect.")
            kept = {name: head.headers[name] for name in _RETURNED if name in head.headers} | _INERT
            raw = [(name.encode(), value.encode()) for name, value in kept.items()]
            await send({"type": "http.response.start", "status": head.status, "headers": raw})
            while isinstance(frame := await replies.get(), frames.Chunk):
                await send({"type": "http.response.body", "body": frame.data, "more_body": True})
                await self._send(frames.Ack(request.id))
            if not (isinstance(frame, frames.End) and frame.is_whole):
                raise DroppedError("The bridge did not send the rest.")
            await send({"type": "http.response.body"})
        finally:
            del self._exchanges[request.id]
            await self._send(frames.Cancel(request.id))

    async def _send(self, frame: frames.Frame) -> bool:
        try:
            await self._socket.send_bytes(frames.encode(frame))
        except (WebSocketDisconnect, RuntimeError, OSError):
            return False
        return True


class _Relayed(Response):
    def __init__(self, exchange: Callable[[Send], Awaitable[None]]) -> None:
        super().__init__()
        self._exchange = exchange

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange, gone = asyncio.ensure_future(self._exchange(send)), asyncio.ensure_future(receive())
        try:
            await asyncio.wait([exchange, gone], return_when=asyncio.FIRST_COMPLETED)
        finally:
            exchange.cancel()
            gone.cancel()
        if exchange.done():
            exchange.result()
