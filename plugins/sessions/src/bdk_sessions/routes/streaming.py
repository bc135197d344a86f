"""Responses that send a session's log as it is read."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, suppress

import msgspec
from fastapi import Response
from starlette.types import Receive, Scope, Send

from bdk.errors import NotFoundError, UnavailableError
from bdk.events import Event, encode_lines
from bdk_sessions.routes.table import NDJSON

KEEP_ALIVE_SECONDS = 15.0
HEADERS_SECONDS = 0.1
"""How long the headers wait for the first events. Until then, a failure to read them is answered with its cause."""
# A space becomes part of the next line, where every JSON parser skips it. A blank line would trip simple clients.
_KEEP_ALIVE = b" "
_HEADERS = [(b"content-type", NDJSON.encode()), (b"cache-control", b"no-store"), (b"x-accel-buffering", b"no")]


class EventStream(Response):
    """Writes each batch at once, and takes the next only when the client has room for it."""

    def __init__(self, batches: AsyncGenerator[list[Event], None]) -> None:
        self._batches = batches
        self.status_code = 200
        self.background = None
        self.raw_headers = list(_HEADERS)
        self._has_begun = False
        self._writing = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A deleted session or a closing server ends the stream. The client learns which on reconnecting.
        # Any other failure, such as a damaged log, breaks it off, so that it does not pass for a whole one.
        with suppress(TimeoutError, NotFoundError, UnavailableError):
            async with aclosing(self._batches), asyncio.timeout(None) as deadline:
                watcher = asyncio.create_task(self._watch(receive, send, deadline))
                try:
                    async for batch in self._batches:
                        await self._write(send, encode_lines(batch))
                finally:
                    watcher.cancel()
        await self._write(send, b"", more=False)

    async def _write(self, send: Send, body: bytes, *, more: bool = True) -> None:
        async with self._writing:
            if not self._has_begun:
                await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
                self._has_begun = True
            await send({"type": "http.response.body", "body": body, "more_body": more})

    async def _watch(self, receive: Receive, send: Send, deadline: asyncio.Timeout) -> None:
        """Keep the connection alive through proxies, and expire `deadline` when the client goes."""
        pause, filler = HEADERS_SECONDS, b""
        with suppress(OSError):
            while True:
                try:
                    async with asyncio.timeout(pause):
                        if (await receive())["type"] == "http.disconnect":
                            break
                except TimeoutError:
                    await self._write(send, filler)
                    pause, filler = KEEP_ALIVE_SECONDS, _KEEP_ALIVE
        deadline.reschedule(0)


async def begun(pages: AsyncIterator[list[Event]]) -> AsyncIterator[list[Event]]:
    """Reads the first page now, so that a refusal or a damaged log is reported before the headers."""

    async def from_page(page: list[Event] | None) -> AsyncIterator[list[Event]]:
        while page:
            yield page
            page = await anext(pages, None)

    return from_page(await anext(pages, None))


async def as_document(fields: Mapping[str, object], pages: AsyncIterator[list[Event]]) -> AsyncIterator[bytes]:
    """One JSON object: `fields`, and then `events`."""
    yield msgspec.json.encode({**fields, "events": []}).removesuffix(b"]}")
    separator = b""
    async for page in pages:
        yield separator + msgspec.json.encode(page)[1:-1]
        separator = b","
    yield b"]}"
