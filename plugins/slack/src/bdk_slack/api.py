"""Slack's Web API, with its rate limits honoured and its errors made into bdk's."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from bdk.channels.errors import RetryLaterError
from bdk.errors import BdkError, ForbiddenError, InvalidError, TooLargeError, UnavailableError
from bdk.network import is_loopback_name
from bdk_slack.plugin import BASE_URL

PATIENCE_SECONDS = 45.0
_TRANSIENT = {"internal_error", "fatal_error", "service_unavailable", "request_timeout", "team_added_to_org"}

# At debug level the SDK logs whole messages, and the socket's address with its ticket.
sdk_log = logging.getLogger("bdk.slack.sdk")
sdk_log.setLevel(logging.WARNING)


class RefusedError(BdkError):
    """Slack answered `ok: false`, and would again. `code` is its own word for why."""


def base_url() -> str:
    url = urlsplit(BASE_URL.get() or "")
    if url.scheme != "https" and not (url.scheme == "http" and is_loopback_name(url.hostname or "")):
        raise InvalidError(f"{BASE_URL.name} must be an https address, or one on this machine.")
    return url.geturl().rstrip("/") + "/"


def is_slack(url: str) -> bool:
    """Whether a token may be sent there."""
    given, api = urlsplit(url), urlsplit(base_url())
    return given.scheme == api.scheme and (given.netloc == api.netloc or given.netloc == f"files.{api.netloc}")


class Api:
    def __init__(self, token: str) -> None:
        url = base_url()
        self._token = token
        self._http = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=30))
        # The SDK's own retry after a broken connection could post a message twice.
        self.client = AsyncWebClient(token, url, session=self._http, retry_handlers=[], logger=sdk_log)
        self._paused_until: dict[tuple[str, str], float] = {}

    async def aclose(self) -> None:
        await self._http.close()

    async def call(self, method: str, *, patience: float = PATIENCE_SECONDS, **args: Any) -> AsyncSlackResponse:
        """Waits out rate limits for up to `patience` seconds, then raises `RetryLaterError`."""
        limit = method, args["channel"] if method == "chat.postMessage" else ""
        deadline = time.monotonic() + patience
        while True:
            while (pause := self._paused_until.get(limit, 0) - time.monotonic()) > 0:
                if time.monotonic() + pause > deadline:
                    raise RetryLaterError(f"Slack limits {method}. Try again in {pause:.0f} s.", after=pause)
                await asyncio.sleep(pause)
            try:
                return await self._send(method, {name: value for name, value in args.items() if value is not None})
            except RetryLaterError as error:
                self._paused_until[limit] = max(self._paused_until.get(limit, 0), time.monotonic() + error.after)

    async def _send(self, method: str, args: dict[str, Any]) -> AsyncSlackResponse:
        try:
            if isinstance(args.get("file"), bytes):
                return await self.client.api_call(method, files={"file": args.pop("file")}, data=args)
            if method.startswith("chat."):
                return await self.client.api_call(method, json=args)
            return await self.client.api_call(method, data=args)  # Methods that read take no JSON.
        except SlackApiError as error:
            raise _explain(method, error.response) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise UnavailableError(f"Could not reach Slack for {method}: {type(error).__name__}.") from None

    async def items(self, method: str, field: str, **args: Any) -> AsyncIterator[dict[str, Any]]:
        cursor = None
        while True:
            page = await self.call(method, limit=200, cursor=cursor, **args)
            for item in page[field] or ():
                yield item
            if not (cursor := (page["response_metadata"] or {}).get("next_cursor")):
                return

    async def joined(self) -> dict[str, str]:
        """The ids of the bot's channels, by `#name`."""
        listed = self.items("users.conversations", "channels", types="public_channel,private_channel")
        return {f"#{channel['name']}": channel["id"] async for channel in listed}

    async def download(self, url: str, limit: int) -> bytes:
        if not is_slack(url):
            raise ForbiddenError("it is not stored in Slack")
        headers = {"Authorization": f"Bearer {self._token}"}
        content = bytearray()
        try:
            async with self._http.get(url, headers=headers, allow_redirects=False, proxy=self.client.proxy) as response:
                if response.status != 200:  # Without files:read, Slack redirects to its sign-in page.
                    raise ForbiddenError(f"Slack answered {response.status}")
                async for chunk in response.content.iter_any():
                    content += chunk
                    if len(content) > limit:
                        raise TooLargeError("it is too large")
        except (aiohttp.ClientError, TimeoutError):
            raise UnavailableError("the download failed") from None
        return bytes(content)


def _explain(method: str, response: Any) -> BdkError:
    data = getattr(response, "data", None)
    data = data if isinstance(data, dict) else {}
    code = data.get("error")
    if getattr(response, "status_code", None) == 429 or code in ("ratelimited", "rate_limited"):
        return RetryLaterError(f"Slack limits {method}.", after=response.headers.get("Retry-After"))
    if code is None or code in _TRANSIENT:
        return UnavailableError(f"Slack failed at {method}: {code or 'no usable answer'}.")
    detail = data.get("needed") or data.get("errors")
    return RefusedError(f"Slack refused {method}: {code}{f' ({detail})' if detail else ''}.", code=code)
