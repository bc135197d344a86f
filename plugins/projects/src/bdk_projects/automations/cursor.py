"""Fetches an Automation from Cursor, by Connect RPC with JSON."""

import json
import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import httpx

from bdk.cli.inputs import absolute
from bdk.errors import (
    BdkError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    TooLargeError,
    UnauthenticatedError,
    UnavailableError,
)
from bdk.network import is_loopback_name
from bdk_projects.automations.export import MANAGED
from bdk_projects.settings import CURSOR_KEY, CURSOR_KEY_FILE, CURSOR_SERVICE_KEY, CURSOR_URL
from bdk_runtime.loading.files import MAX_TEXT_BYTES, read_text

_REFUSED = "Cursor refused the key. Check CURSOR_API_KEY."


async def fetch(automation_id: str) -> bytes:
    token, url = _key(), _base_url()
    try:
        async with httpx.AsyncClient(base_url=url, timeout=30) as client:
            if token.startswith(("key_", "crsr_")):
                token = await _exchange(client, token)
            path = "/aiserver.v1.AutomationsService/GetAutomation"
            status, body = await _post(client, path, token, {"automationId": automation_id})
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise UnavailableError(f"Cannot reach {urlsplit(url).hostname} ({type(error).__name__}). Try again.") from None
    if status != 200:
        raise _failure(status)
    return body


async def _exchange(client: httpx.AsyncClient, key: str) -> str:
    status, body = await _post(client, "/auth/exchange_user_api_key", key, {})
    if status != 200:
        raise UnauthenticatedError(_REFUSED) if status in (400, 401, 403) else _unexpected(status)
    with suppress(ValueError):
        match json.loads(body):
            case {"accessToken": str(token)} if _fits_header(token):
                return token
    raise BdkError("Cursor's answer to the key holds no access token. Check CURSOR_API_BASE_URL.")


async def _post(client: httpx.AsyncClient, path: str, token: str, message: dict[str, Any]) -> tuple[int, bytes]:
    headers = {"Authorization": f"Bearer {token}", "Connect-Protocol-Version": "1"}
    body = bytearray()
    async with client.stream("POST", path, json=message, headers=headers) as response:
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > MAX_TEXT_BYTES:
                raise TooLargeError(f"Cursor's answer is larger than {MAX_TEXT_BYTES // 2**20} MiB.")
    return response.status_code, bytes(body)


def _failure(status: int) -> BdkError:
    known = {
        401: UnauthenticatedError(_REFUSED),
        403: ForbiddenError("This key may not read that Automation. Use its owner's."),
        404: NotFoundError(
            "Cursor has no such Automation for this key. Check the id, and that your team may export it."
        ),
        422: InvalidError(MANAGED, code="managed_automation"),
    }
    return known.get(status) or _unexpected(status)


def _unexpected(status: int) -> BdkError:
    if status == 429 or status >= 500:
        return UnavailableError(f"Cursor answered {status}. Try again later.")
    return BdkError(f"Cursor answered {status}. Check CURSOR_API_BASE_URL, or convert a saved export.")


def _key() -> str:
    """Never bdk's own login or BDK_API_KEY, which belong to another service."""
    key, file = CURSOR_KEY.get(), CURSOR_KEY_FILE.get()
    key = key or (read_text(absolute(file)).strip() if file else CURSOR_SERVICE_KEY.get())
    if not key:
        raise UnauthenticatedError("Set CURSOR_API_KEY to a key from Cursor's dashboard, or give a saved JSON export.")
    if not _fits_header(key):
        raise InvalidError("Cursor's key has spaces or other characters that no key has. Copy it again.")
    return key


def _fits_header(token: str) -> bool:
    return bool(re.fullmatch(r"[!-~]+", token))


def _base_url() -> str:
    url = str(CURSOR_URL.get())
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme == "https" or (parts.scheme == "http" and is_loopback_name(parts.hostname or "")):
            return url
    raise InvalidError("CURSOR_API_BASE_URL must start with https://, unless it is on this machine.")
