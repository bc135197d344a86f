"""Forwards a request or a WebSocket to a worker, as it flows."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable

import aiohttp
import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect
from yarl import URL

from bdk.errors import UnavailableError
from bdk_server.workers.protocol import ENVELOPE_HEADER, Envelope

ORIGIN = "http://worker"

_NOT_FORWARDED = frozenset(
    (
        b"connection",
        b"date",
        b"expect",
        b"keep-alive",
        b"te",
        b"transfer-encoding",
        b"upgrade",
        ENVELOPE_HEADER.encode(),
    )
)


def open_client(socket_path: str) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.UnixConnector(socket_path, limit=0),
        timeout=aiohttp.ClientTimeout(total=None),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        auto_decompress=False,
    )


async def forward(
    client: aiohttp.ClientSession, envelope: Envelope | None, scope: Scope, receive: Receive, send: Send
) -> None:
    path, query = scope["raw_path"].decode("latin-1"), scope["query_string"].decode("latin-1")
    url = URL(ORIGIN + path + (f"?{query}" if query else ""), encoded=True)
    headers = [(name.decode(), value.decode(errors="replace")) for name, value in _end_to_end(scope["headers"])]
    if envelope:
        headers.append((ENVELOPE_HEADER, msgspec.json.encode(envelope).decode()))
    try:
        if scope["type"] == "websocket":
            await _forward_socket(client, url, headers, WebSocket(scope, receive, send))
        else:
            await _forward_request(client, url, headers, Request(scope, receive), send)
    except aiohttp.WSServerHandshakeError as refusal:
        raise HTTPException(refusal.status) from None
    except aiohttp.ClientError:
        raise UnavailableError(
            "The agent's process stopped before it had answered.", code="agent_unavailable"
        ) from None


def _end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    return [(name.lower(), value) for name, value in headers if name.lower() not in _NOT_FORWARDED]


async def _forward_request(
    client: aiohttp.ClientSession, url: URL, headers: list[tuple[str, str]], request: Request, send: Send
) -> None:
    own_failures: list[Exception] = []

    async def body() -> AsyncIterator[bytes]:
        try:
            async for chunk in request.stream():
                yield chunk
        except Exception as error:
            own_failures.append(error)  # Such as a body over the limit, which aiohttp would call a broken connection.
            raise

    has_body = "transfer-encoding" in request.headers or request.headers.get("content-length", "0") != "0"
    data = body() if has_body else None
    try:
        async with client.request(request.method, url, headers=headers, data=data, allow_redirects=False) as answer:
            response = StreamingResponse(answer.content.iter_any(), answer.status)
            response.raw_headers = _end_to_end(answer.raw_headers)
            await response(request.scope, request.receive, send)
    except aiohttp.ClientError:
        if own_failures:
            raise own_failures[0] from None
        raise


async def _forward_socket(
    client: aiohttp.ClientSession, url: URL, headers: list[tuple[str, str]], outer: WebSocket
) -> None:
    headers = [(name, value) for name, value in headers if not name.startswith("sec-websocket-")]
    async with client.ws_connect(url, headers=headers, protocols=outer.scope["subprotocols"], max_msg_size=0) as inner:
        await outer.accept(inner.protocol)

        async def inwards() -> None:
            with contextlib.suppress(ConnectionError):
                while (message := await outer.receive())["type"] == "websocket.receive":
                    text = message.get("text")
                    await (inner.send_bytes(message["bytes"]) if text is None else inner.send_str(text))
            await inner.close()

        reader = asyncio.create_task(inwards())
        try:
            with contextlib.suppress(WebSocketDisconnect, RuntimeError):  # The caller left first.
                while (frame := await inner.receive()).type in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
                    await (outer.send_text if isinstance(frame.data, str) else outer.send_bytes)(frame.data)
                closed = frame.type is aiohttp.WSMsgType.CLOSE
                await outer.close(*((frame.data or 1000, frame.extra) if closed else (1011, None)))
        finally:
            reader.cancel()
