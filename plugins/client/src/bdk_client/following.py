"""Reads a session's stream, and picks it up again where it broke off."""

import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress

import httpx

from bdk.errors import UnavailableError
from bdk.events import Event, decode_lines
from bdk.sessions import Session
from bdk_client.connection import Connection, Outage
from bdk_client.failures import NOT_JSON, not_an_agent

_OVER = {"completed", "failed"}
_IDLE = _OVER | {"waiting", "parked"}
_STEADY_SECONDS = 10
"""A stream that lasted this long was working, even if it had no event to give."""


async def follow(
    connection: Connection, path: str, index: int, *, until_idle: bool, session: Callable[[], Awaitable[Session]]
) -> AsyncGenerator[list[Event], None]:
    final_states = _IDLE if until_idle else _OVER
    final_events = {f"session.{state}" for state in final_states}
    outage = Outage(connection.patience)
    was_final = False
    while True:
        last_type, began = None, time.monotonic()
        async with aclosing(download(connection, path, index, "idle" if until_idle else None)) as batches:
            async for batch in batches:
                index, last_type = batch[-1].index + 1, batch[-1].type
                yield batch
        # A server that shuts down also ends its streams in good order, so the end alone proves nothing.
        if last_type in final_events or was_final:
            return
        if last_type or time.monotonic() - began > _STEADY_SECONDS:
            outage = Outage(connection.patience)
        if not (was_final := (await session()).status in final_states):
            await outage.wait(_breaking(connection))


async def download(
    connection: Connection, path: str, index: int, until: str | None = None
) -> AsyncGenerator[list[Event], None]:
    """Events from `index` on, until a response ends in good order."""
    outage = Outage(connection.patience)
    while True:
        params = {"startIndex": index, "until": until}
        response = await connection.open("GET", path, params=params, repeatable=True, stream=True)
        with suppress(httpx.RequestError):
            async with aclosing(response), aclosing(_read(response)) as batches:
                async for batch in batches:
                    outage = Outage(connection.patience)
                    if batch:
                        index = batch[-1].index + 1
                        yield batch
            return
        await outage.wait(_breaking(connection))


def _breaking(connection: Connection) -> UnavailableError:
    return UnavailableError(f"The stream from {connection.url} keeps breaking off.")


async def _read(response: httpx.Response) -> AsyncGenerator[list[Event], None]:
    """The whole lines of each chunk; none for a keep-alive."""
    pending = bytearray()
    async for chunk in response.aiter_bytes():
        lines, newline, rest = chunk.rpartition(b"\n")
        try:
            events = decode_lines(bytes(pending + lines)) if newline else []
        except NOT_JSON:
            raise not_an_agent(response.url) from None
        if newline:
            pending.clear()
        pending += rest
        if events or chunk.isspace():
            yield events
    if pending.strip():  # A proxy can end in good order what broke off behind it.
        raise httpx.ReadError("The last line is incomplete.")
