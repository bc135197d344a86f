"""Posts a request and feeds the streamed answer to a reader, within limits of time and size."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from bdk.models import ModelError, Timeouts
from bdk_models import roots
from bdk_models.failures import response_error
from bdk_models.proxies import proxy_for
from bdk_models.sse import EventParser
from bdk_models.wire import Reader

with roots.read_when_needed():
    import aiohttp

MAX_STREAM_BYTES = 64 * 2**20
MAX_ERROR_BYTES = 64 * 2**10
CONNECT_SECONDS = 15
LINGER_SECONDS = 0.25
USAGE_SECONDS = 10


class _Deadline:
    """One timer for both limits. Moving it for every chunk would cost as much as reading the chunk."""

    def __init__(self, timeouts: Timeouts) -> None:
        self._timeouts = timeouts
        self._now = asyncio.get_running_loop().time
        self._moved = self._now()
        self._end = self._moved + timeouts.total
        self.timer = asyncio.timeout_at(self._due())

    def _due(self) -> float:
        return min(self._moved + self._timeouts.idle, self._end)

    def note_progress(self) -> None:
        if (now := self._now()) - self._moved > self._timeouts.idle / 100 and not self.timer.expired():
            self._moved = now
            self.timer.reschedule(self._due())

    def note_stop(self) -> None:
        """Only the count of tokens is still to come, which is not worth a long wait."""
        if not self.timer.expired():
            self.timer.reschedule(min(self._now() + USAGE_SECONDS, self._due()))
            self._moved -= self._timeouts.idle / 100  # so that any more text moves the timer back

    def error(self) -> ModelError:
        return self._timeouts.too_slow() if self._due() == self._end else self._timeouts.silent()


class Transport:
    def __init__(self, url: str, headers: dict[str, str], environ: Mapping[str, str], hints: Mapping[int, str]) -> None:
        """`hints` are the remedies to add to errors, by status."""
        self._url = url
        self._host = urlsplit(url).netloc
        self._headers = {
            "Content-Type": "application/json",
            "Accept-Encoding": "identity",
            "User-Agent": "bdk",
            **headers,
        }
        self._hints = hints
        self._proxy = proxy_for(url)
        self._timeouts = Timeouts.read(environ)
        self._session: aiohttp.ClientSession | None = None
        self._has_connected = False

    async def stream(self, body: bytes, reader: Reader) -> None:
        deadline = _Deadline(self._timeouts)
        try:
            async with deadline.timer, await self._post(body) as response:
                await self._check(response)
                await self._read(response, reader, deadline)
        except (aiohttp.ClientError, OSError) as error:
            # Once the model has said why it stopped, only the count of tokens can be missing.
            if reader.stop_reason is None:
                raise (deadline.error() if deadline.timer.expired() else self._explain(error)) from None

    async def aclose(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    async def _post(self, body: bytes) -> aiohttp.ClientResponse:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS),
            )
        may_be_stale = self._has_connected
        while True:
            try:
                response = await self._session.post(
                    self._url, data=body, headers=self._headers, proxy=self._proxy, allow_redirects=False
                )
            except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, ConnectionResetError) as error:
                # A server may close a kept connection just as it is used again.
                if not may_be_stale or isinstance(error, aiohttp.ClientConnectorError):
                    raise
                may_be_stale = False
            else:
                self._has_connected = True
                return response

    async def _check(self, response: aiohttp.ClientResponse) -> None:
        status = response.status
        if 300 <= status < 400:
            target = response.headers.get("Location", "nowhere")
            raise ModelError(f"{self._host} redirects to {target}, where the key is not sent. {self._hints[404]}")
        if status >= 400:
            body = b""
            with suppress(aiohttp.ClientError):
                while len(body) < MAX_ERROR_BYTES and (chunk := await response.content.read(MAX_ERROR_BYTES)):
                    body += chunk
            raise response_error(status, response.headers, body, self._hints.get(status, ""))

    async def _read(self, response: aiohttp.ClientResponse, reader: Reader, deadline: _Deadline) -> None:
        content, parser, size = response.content, EventParser(), 0
        opening, has_events = b"", False
        while not reader.ended:
            chunk = await content.readany()
            if (size := size + len(chunk)) > MAX_STREAM_BYTES:
                raise ModelError(f"The reply's stream is over the limit of {MAX_STREAM_BYTES // 2**20} MiB.")
            if events := parser.feed(chunk) if chunk else parser.close():
                has_events = True
                if reader.feed(events):
                    deadline.note_progress()
                if reader.stop_reason and not reader.ended:
                    deadline.note_stop()
            elif not has_events:
                opening += chunk[: MAX_ERROR_BYTES - len(opening)]
            if not chunk:
                break
        if not has_events and opening and response.content_type != "text/event-stream":
            hint = f"{self._host} did not answer with a stream of events."
            raise response_error(response.status, response.headers, opening, hint)
        if not content.is_eof():
            # The connection can be kept only if the response ends, which some servers do a moment later.
            with suppress(TimeoutError, aiohttp.ClientError):
                async with asyncio.timeout(LINGER_SECONDS):
                    await content.readany()

    def _explain(self, error: Exception) -> ModelError:
        """aiohttp's own messages can hold the proxy's password."""
        route = f"{self._host} through the proxy" if self._proxy else self._host
        match error:
            case aiohttp.ClientConnectorCertificateError():
                cause = getattr(error.certificate_error, "verify_message", error.certificate_error)
                return ModelError(f"The certificate of {route} is not trusted: {cause}. SSL_CERT_FILE names others.")
            case aiohttp.ClientConnectorError():
                cause = error.os_error.strerror or type(error.os_error).__name__
                permanent = isinstance(error, aiohttp.ClientSSLError)
                return ModelError(f"Cannot connect to {route}: {cause}.", retryable=not permanent)
            case aiohttp.ClientHttpProxyError():
                message = f"The proxy refused to connect to {self._host}: HTTP {error.status}."
                return ModelError(message, retryable=error.status >= 500)
            case TimeoutError():
                return ModelError(f"Cannot connect to {route} within {CONNECT_SECONDS} s.", retryable=True)
            case aiohttp.ClientResponseError() | aiohttp.InvalidURL():
                return ModelError(f"{route} did not answer in HTTP. {self._hints[404]}")
        return ModelError(f"The connection to {route} broke before the reply was complete.", retryable=True)
