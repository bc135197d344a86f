"""Requests to one base URL, repeated while that is safe and the server may come back."""

import asyncio
import logging
import ssl
import time
from collections.abc import Mapping
from typing import Any

import httpx
import msgspec

from bdk.backoff import Backoff
from bdk.errors import BdkError, InvalidError, OverloadedError, UnavailableError, describe
from bdk.network import is_loopback_name
from bdk_client.failures import UnknownOutcomeError, UnreachableError, refusal, shown

READ_TIMEOUT = 60.0
"""Four of the server's keep-alive intervals."""
_CONNECT_TIMEOUT = 10.0
# Streams hold a connection each, so there is no cap. Idle ones are dropped well before a server would drop them.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=2)

logger = logging.getLogger("bdk.client")


class Outage:
    """Waits for a server to come back."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._deadline: float | None = None
        self._backoff = Backoff(0.05, 2)

    async def wait(self, error: BdkError) -> None:
        """Pause before the next attempt, or raise `error` once patience has run out."""
        if self._deadline is None:
            self._deadline = time.monotonic() + self._patience
        if time.monotonic() >= self._deadline:
            raise error
        if self._backoff.failures == 3:
            logger.warning("%s Trying again for up to %.0f s.", error.message, self._patience)
        await asyncio.sleep(self._backoff.failed())


class Connection:
    def __init__(
        self, url: str, headers: Mapping[str, str], patience: float, transport: httpx.AsyncBaseTransport | None
    ) -> None:
        base = _parse(url)
        for name, value in headers.items():
            if not (value.isascii() and value.isprintable()):
                raise InvalidError(f"The {name} header may hold only printable ASCII characters.")
        self.url = shown(base)
        self.patience = patience
        self._has_answered = False
        # Loading the root certificates takes longer than a whole local request. An empty context trusts nobody.
        verify = base.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if transport is None and is_loopback_name(base.host):
            # With a transport of its own, httpx ignores HTTP_PROXY. A proxy must not see a local server's token.
            transport = httpx.AsyncHTTPTransport(verify=verify, limits=_LIMITS)
        self._http = httpx.AsyncClient(
            base_url=base, headers=dict(headers), verify=verify, transport=transport, limits=_LIMITS
        )

    async def open(
        self,
        method: str,
        path: str,
        *,
        json: object = None,
        params: Mapping[str, Any] = {},
        headers: Mapping[str, str] = {},
        repeatable: bool,
        timeout: float | None = READ_TIMEOUT,
        stream: bool = False,
    ) -> httpx.Response:
        """A successful response. With `stream`, its body is unread and the caller closes it."""
        try:
            request = self._http.build_request(
                method,
                path,
                content=None if json is None else msgspec.json.encode(json),
                params={name: value for name, value in params.items() if value is not None} or None,
                headers=headers if json is None else {"content-type": "application/json", **headers},
                timeout=httpx.Timeout(timeout, connect=_CONNECT_TIMEOUT),
            )
        except (UnicodeEncodeError, httpx.InvalidURL) as error:
            raise InvalidError(f"The request cannot be sent: {error}") from None
        outage = Outage(self.patience)
        while True:
            try:
                return await self._attempt(request, stream)
            except UnreachableError as error:
                if not self._has_answered:  # More likely a wrong address than a restart.
                    raise
                await outage.wait(error)
            except (UnknownOutcomeError, UnavailableError) as error:
                if not repeatable or isinstance(error, OverloadedError):
                    raise
                await outage.wait(error)

    async def relay(
        self, method: str, path: str, content: bytes, headers: Mapping[str, str], stream: bool
    ) -> httpx.Response:
        timeout = httpx.Timeout(None, connect=_CONNECT_TIMEOUT)
        request = self._http.build_request(method, path, content=content, headers=headers, timeout=timeout)
        return await self._exchange(request, stream)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _attempt(self, request: httpx.Request, stream: bool) -> httpx.Response:
        response = await self._exchange(request, stream)
        if not response.is_success:
            raise refusal(response)
        return response

    async def _exchange(self, request: httpx.Request, stream: bool) -> httpx.Response:
        try:
            response = await self._http.send(request, stream=stream)
            self._has_answered = True
            if not response.is_success:
                await response.aread()
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise UnreachableError(f"Cannot reach {self.url} ({str(error) or 'timed out'}).") from None
        except httpx.RequestError as error:
            self._has_answered = True
            message = f"The connection to {self.url} broke before the answer came ({describe(error)})."
            if request.method == "GET":
                raise UnavailableError(message) from None
            raise UnknownOutcomeError(f"{message} The request may have taken effect.") from None
        return response


def _parse(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 2**16 and not parsed.query:
            return parsed
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise InvalidError("An agent's URL looks like http://HOST:PORT/SLUG, or the same with https, and has no query.")
