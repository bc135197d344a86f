"""The bridge's end of the connection, which it makes again whenever it drops."""

import asyncio
import logging
import random
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from urllib.parse import urlsplit

import httpx
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidHandshake, InvalidStatus

from bdk.accounts import Account
from bdk.errors import ConflictError, UnauthenticatedError, UnavailableError, describe
from bdk.network import is_loopback_name
from bdk_acp.bridge import frames
from bdk_acp.bridge.offers import Offers

FIRST_PAUSE = 0.2
MAX_PAUSE = 15.0
REFUSED = "The control plane refused the key. Run bdk login, or pass another --token."

logger = logging.getLogger("bdk.bridge")


class _Connect(connect):
    def process_redirect(self, exc: Exception) -> Exception | str:
        """Follow none: the key is for this control plane alone."""
        return exc


async def stay_connected(
    name: str, find_account: Callable[[], Account], offers: Offers, connected: Callable[[Account], None]
) -> None:
    home, pause, has_connected = find_account(), FIRST_PAUSE, False
    url = f"ws{home.url.removeprefix('http')}/v1/bridges/{name}"
    is_local = is_loopback_name(urlsplit(url).hostname or "")
    account = home
    while True:
        began = time.monotonic()
        try:
            async with _Connect(
                url,
                additional_headers=account.headers,
                max_size=frames.MAX_REQUEST_BYTES + 2**20,
                compression=None,
                close_timeout=2,
                proxy=None if is_local else True,
            ) as socket:
                has_connected = True
                connected(account)
                await _serve(socket, offers)
        except (ConnectionClosed, InvalidHandshake, OSError) as error:
            if isinstance(error, ConnectionClosed) and error.rcvd and error.rcvd.code == frames.REPLACED:
                raise ConflictError(f"Another bridge has connected as {name}. Choose another --name.") from None
            if isinstance(error, InvalidStatus) and error.response.status_code in (401, 403):
                renewed = find_account()  # A later login may have stored a new key.
                if renewed.url != home.url or renewed.api_key == account.api_key:
                    raise UnauthenticatedError(REFUSED) from None
                account = renewed
                continue
            if not has_connected:
                raise UnavailableError(f"Cannot connect to {home.url}: {describe(error)}") from None
            pause = FIRST_PAUSE if time.monotonic() - began > MAX_PAUSE else min(pause * 2, MAX_PAUSE)
            logger.warning("The connection is down, and will be made again: %s", describe(error))
        await asyncio.sleep(pause * random.uniform(0.5, 1))


async def _serve(socket: ClientConnection, offers: Offers) -> None:
    exchanges: dict[int, tuple[asyncio.Task[None], asyncio.Semaphore]] = {}
    try:
        while True:
            frame = frames.from_plane.decode(await socket.recv(decode=False))
            if isinstance(frame, frames.Request):
                window = asyncio.Semaphore(frames.WINDOW)
                exchanges[frame.id] = asyncio.create_task(_answer(socket, offers, frame, window)), window
            elif isinstance(frame, frames.Ack):
                exchanges[frame.id][1].release()
            elif exchange := exchanges.pop(frame.id, None):
                exchange[0].cancel()
    finally:
        for task, _ in exchanges.values():
            task.cancel()


async def _answer(socket: ClientConnection, offers: Offers, request: frames.Request, window: asyncio.Semaphore) -> None:
    is_whole = False
    with suppress(ConnectionClosed):
        with suppress(httpx.HTTPError):
            async with aclosing(await offers.answer(request)) as response:
                await socket.send(frames.encode(frames.Head(request.id, response.status_code, dict(response.headers))))
                async for data in response.aiter_raw():
                    for start in range(0, len(data), frames.CHUNK_BYTES):
                        await window.acquire()
                        chunk = frames.Chunk(request.id, data[start : start + frames.CHUNK_BYTES])
                        await socket.send(frames.encode(chunk))
            is_whole = True
        await socket.send(frames.encode(frames.End(request.id, is_whole)))
