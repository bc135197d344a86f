"""The HTTP client under every forge: credentials that stay on their host, retries, rate limits and paging."""

import asyncio
import base64
import time
from collections.abc import AsyncIterator, Mapping
from typing import Any
from urllib.parse import quote

import httpx
import msgspec

from bdk import errors
from bdk.channels import RetryLaterError
from bdk.text import shorten
from bdk_scm.answers import MISREAD

MAX_RESPONSE_BYTES = 64 * 2**20
MAX_PAGES = 1000
MAX_REDIRECTS = 5
MAX_WAIT = 10.0
"""A rate limit that ends within this many seconds is waited out. A longer one raises `RetryLaterError`."""
RETRY_PAUSES = (0.5, 2.0)

_ERRORS: dict[int, type[errors.BdkError]] = {
    401: errors.UnauthenticatedError,
    403: errors.ForbiddenError,
    404: errors.NotFoundError,
    405: errors.ConflictError,
    408: errors.UnavailableError,
    409: errors.ConflictError,
    410: errors.NotFoundError,
}


def segment(value: str | int) -> str:
    """One segment of a URL's path, whatever it holds."""
    if value in ("", ".", ".."):
        raise errors.InvalidError(f"'{value}' cannot be part of a name or path here.")
    return quote(str(value), safe="")


def segments(path: str) -> str:
    """A repository's name or a file's path, which cannot climb out of its place in a URL."""
    return "/".join(map(segment, path.split("/")))


def basic(name: str, token: str) -> str:
    """The value of an `Authorization` header."""
    return "Basic " + base64.b64encode(f"{name}:{token}".encode()).decode()


class Api:
    """A forge overrides whichever hooks its service does differently.

    `scope` is passed through to `credentials`, for a service whose token depends on the repository.
    """

    service = "The forge"
    credential_hint = ""
    """A sentence on what to set, for a 401 or a missing credential."""
    headers: Mapping[str, str] = {"Accept": "application/json"}

    def __init__(self, base_url: str, authorization: str | None = None) -> None:
        try:
            self.base = httpx.URL(base_url.rstrip("/") + "/")
        except httpx.InvalidURL:
            self.base = httpx.URL()
        if self.base.scheme not in ("http", "https") or not self.base.host or self.base.userinfo:
            raise errors.InvalidError(f"The address of {self.service}'s API must be an http(s) URL with no password.")
        self._authorization = authorization
        self._client: httpx.AsyncClient | None = None
        self._paused_until: dict[str | None, float] = {}

    # Hooks.

    @property
    def authenticated(self) -> bool:
        """Whether a credential is set."""
        return bool(self._authorization)

    async def credentials(self, scope: str | None) -> Mapping[str, str]:
        """Headers, asked for at each request."""
        return {"Authorization": self._authorization} if self._authorization else {}

    def account(self, scope: str | None) -> str | None:
        """Whose rate limit a request counts against, if there are several."""
        return None

    async def renew(self, scope: str | None) -> bool:
        """After a 401: whether asking `credentials` again may help."""
        return False

    def pause(self, response: httpx.Response) -> float | None:
        """The seconds to wait, if this response is a rate limit."""
        return self.told_pause(response, "RateLimit-Reset") if response.status_code == 429 else None

    def page(self, response: httpx.Response) -> tuple[list[Any], str | None]:
        """A page's items, and the URL of the next one."""
        return self.decode(response), response.links.get("next", {}).get("url")

    def explain(self, body: Any) -> str:
        """The reason in an error's JSON body."""
        found = [body[key] for key in ("message", "error", "errors") if body.get(key)] if isinstance(body, dict) else []
        return " ".join(each if isinstance(each, str) else msgspec.json.encode(each).decode() for each in found)

    # Calls. `path` is relative to the base URL, or is a whole URL.

    async def json(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        """The decoded answer, or `None` if it is empty. It takes the options of `request`."""
        return self.decode(await self.request(method, path, body, **options))

    async def pages(self, path: str, *, params: Mapping[str, Any] | None = None, **options: Any) -> AsyncIterator[Any]:
        """The items of every page. Stop early, and no further page is fetched."""
        for _ in range(MAX_PAGES):
            response = await self.request("GET", path, params=params, **options)
            try:
                items, following = self.page(response)
            except MISREAD:
                raise self._not_understood(response, "a list") from None
            if not isinstance(items, list):
                raise self._not_understood(response, "a list")
            for item in items:
                yield item
            if not following:
                return
            path, params = str(response.url.join(following)), None
        raise errors.TooLargeError(f"{self.service} has more than {MAX_PAGES:,} pages of this list.")

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        scope: str | None = None,
    ) -> httpx.Response:
        """A successful response. Only a GET is repeated after a failure that may have reached the service."""
        url = httpx.URL(path if path.startswith(("http://", "https://")) else f"{self.base}{path.lstrip('/')}")
        if not self._is_ours(url):
            raise errors.ForbiddenError(f"{self.service} pointed to another host, {url.host}. Check its base URL.")
        url = url.copy_merge_params(params) if params else url
        retries, renewed = list(RETRY_PAUSES), False
        while True:
            await self._wait_out_limit(scope)
            try:
                response = await self._follow(method, url, body, headers or {}, scope)
            except httpx.RequestError as error:
                # The error's own text may quote a header.
                failure: errors.BdkError = errors.UnavailableError(
                    f"{self.service} could not be reached at {url.host}: {type(error).__name__}."
                )
            else:
                if response.is_success:
                    return response
                if (pause := self.pause(response)) is not None:
                    self._paused_until[self.account(scope)] = time.monotonic() + pause
                    if not retries:
                        raise self._limited(pause)
                    retries.pop(0)
                    continue
                if response.status_code == 401 and not renewed and (renewed := await self.renew(scope)):
                    continue
                failure = self._failure(response)
            if method != "GET" or failure.kind != "transient" or not retries:
                raise failure
            await asyncio.sleep(retries.pop(0))

    def decode(self, response: httpx.Response) -> Any:
        try:
            return msgspec.json.decode(response.content) if response.content else None
        except (ValueError, RecursionError):
            raise self._not_understood(response, "JSON") from None

    @staticmethod
    def told_pause(response: httpx.Response, reset_header: str | None = None) -> float:
        """By `Retry-After`, or else by a header with the Unix time of the reset, or else a minute."""
        reset = response.headers.get(reset_header, "") if reset_header else ""
        until_reset = max(float(reset) - time.time(), 0) + 1 if reset.isdecimal() else None
        return RetryLaterError("", after=response.headers.get("Retry-After") or until_reset).after

    async def aclose(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.aclose()

    def _is_ours(self, url: httpx.URL) -> bool:
        return (url.scheme, url.host, url.port) == (self.base.scheme, self.base.host, self.base.port)

    async def _wait_out_limit(self, scope: str | None) -> None:
        left = self._paused_until.get(self.account(scope), 0) - time.monotonic()
        if left > MAX_WAIT:
            raise self._limited(left)
        if left > 0:
            await asyncio.sleep(left)

    def _not_understood(self, response: httpx.Response, wanted: str) -> errors.UnavailableError:
        return errors.UnavailableError(
            f"{self.service}'s answer from {response.url.path} is not {wanted}. Check its base URL."
        )

    def _limited(self, seconds: float) -> RetryLaterError:
        return RetryLaterError(f"{self.service}'s rate limit is reached for {seconds:.0f} s more.", after=seconds)

    async def _follow(
        self, method: str, url: httpx.URL, body: Any, headers: Mapping[str, str], scope: str | None
    ) -> httpx.Response:
        """httpx would turn a redirected POST into a GET, and send a header such as PRIVATE-TOKEN to any host."""
        for _ in range(MAX_REDIRECTS):
            secret = await self.credentials(scope) if self._is_ours(url) else {}
            if not all(value.isascii() and value.isprintable() for value in secret.values()):
                raise errors.UnauthenticatedError(f"The token for {self.service} has characters that no token has.")
            response = await self._send(method, url, body, {**self.headers, **headers, **secret})
            if not response.has_redirect_location:
                break
            url = url.join(response.headers["Location"])
            if method != "GET" and (response.status_code == 303 or not self._is_ours(url)):
                break
        return response

    async def _send(self, method: str, url: httpx.URL, body: Any, headers: Mapping[str, str]) -> httpx.Response:
        self._client = self._client or httpx.AsyncClient(timeout=30, headers={"User-Agent": "bdk"})
        async with self._client.stream(method, url, json=body, headers=headers) as response:
            content = bytearray()
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > MAX_RESPONSE_BYTES:
                    raise errors.TooLargeError(f"{self.service}'s answer is over {MAX_RESPONSE_BYTES // 2**20} MiB.")
        response.headers.pop("Content-Encoding", None)
        whole = bytes(content)
        return httpx.Response(response.status_code, headers=response.headers, content=whole, request=response.request)

    def _failure(self, response: httpx.Response) -> errors.BdkError:
        status = response.status_code
        try:
            reason = self.explain(self.decode(response))
        except (errors.UnavailableError, *MISREAD):
            reason = ""
        reason = shorten(reason, 400).rstrip(".") or response.reason_phrase
        kind = _ERRORS.get(status, errors.UnavailableError if status >= 500 else errors.InvalidError)
        message = f"{self.service} answered {status} to {response.request.method} {response.url.path}: {reason}."
        return kind(f"{message} {self.credential_hint if status == 401 else ''}".strip())
