"""The bridge's end of the connection, which it makes again whenever it drops."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import aclosing, suppress
from typing import Any
from urllib.parse import urlsplit

import httpx
import msgspec
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidHandshake

from bdk.accounts import Account
from bdk.backoff import Backoff
from bdk.errors import BdkError, ConflictError, ForbiddenError, UnauthenticatedError, UnavailableError, describe
from bdk.network import is_loopback_name
from bdk_acp.bridge import frames
from bdk_acp.bridge.offers import Offers
from bdk_client.client import Client

FIRST_PAUSE = 0.2
MAX_PAUSE = 15.0
REFUSED = "The control plane refused the key. Run bdk login, or pass another --token."

logger = logging.getLogger("bdk.bridge")


class _Connect(connect):
    def process_redirect(self, exc: Exception) -> Exception | str:
        """Follow none: the token is for this control plane alone."""
        return exc


class _Credential:
    """Exchanges the user's key for one bridge's tokens."""

    def __init__(self, name: str, find_account: Callable[[], Account]) -> None:
        self._path, self._find_account = f"/v1/bridges/{name}/token", find_account
        self.account = find_account()

    async def token(self) -> frames.Token:
        """Raises `UnavailableError` unless the key itself is refused."""
        while True:
            try:
                async with Client(self.account.url, headers=self.account.headers, patience=0) as client:
                    return msgspec.convert(await client.request("POST", self._path, timeout=MAX_PAUSE), frames.Token)
            except (UnauthenticatedError, ForbiddenError) as error:
                newer = self._find_account()  # A later login may have stored a new key.
                if newer.url != self.account.url or newer.api_key == self.account.api_key:
                    raise UnauthenticatedError(f"{REFUSED} It said: {error.message}") from None
                self.account = newer
            except (BdkError, msgspec.ValidationError) as error:
                raise UnavailableError(describe(error)) from None


async def stay_connected(
    name: str, find_account: Callable[[], Account], offers: Offers, connected: Callable[[Account], None]
) -> None:
    credential, has_connected = _Credential(name, find_account), False
    backoff = Backoff(FIRST_PAUSE, MAX_PAUSE, steady=MAX_PAUSE)
    home = credential.account.url
    url = f"ws{home.removeprefix('http')}/v1/bridges/{name}"
    is_local = is_loopback_name(urlsplit(url).hostname or "")
    while True:
        try:
            token = await credential.token()
            async with _Connect(
                url,
                additional_headers={"Authorization": f"Bearer {token.token}"},
                max_size=frames.MAX_REQUEST_BYTES + 2**20,
                compression=None,
                close_timeout=2,
                proxy=None if is_local else True,
            ) as socket:
                has_connected = True
                connected(credential.account)
                await first_to_end(_serve(socket, offers), _keep_renewing(socket, credential, token))
        except (ConnectionClosed, InvalidHandshake, OSError, UnavailableError) as error:
            if isinstance(error, ConnectionClosed) and error.rcvd and error.rcvd.code == frames.REPLACED:
                raise ConflictError(f"Another bridge has connected as {name}. Choose another --name.") from None
            if not has_connected:
                raise UnavailableError(f"Cannot connect to {home}: {describe(error)}") from None
            logger.warning("The connection is down, and will be made again: %s", describe(error))
        await asyncio.sleep(backoff.failed())


async def first_to_end(*work: Coroutine[Any, Any, object]) -> None:
    """Ends as the first of them does, and cancels the rest."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _keep_renewing(socket: ClientConnection, credential: _Credential, token: frames.Token) -> None:
    """On the open connection, so that no exchange is cut. Two thirds of a token's life are left for retries."""
    pause = token.expires_in / 3
    while True:
        await asyncio.sleep(pause)
        try:
            token = await credential.token()
        except UnavailableError as error:
            logger.warning("The token was not renewed, and will be asked for again: %s", error.message)
            pause = min(token.expires_in / 10, MAX_PAUSE)
        else:
            await socket.send(frames.encode(frames.Renew(token.token)))
            pause = token.expires_in / 3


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
