"""`mcp-auth.json`: the tokens of every connection, private to the user and shared by their processes."""

import json
import time
from pathlib import Path
from typing import Any

from filelock import FileLock
from mcp.client.oauth import OAuthError, StoreKey

from bdk.private_files import write_private
from bdk.settings import config_dir
from bdk.threads import in_thread

VERSION = 1


class TokenFile:
    """An `OAuthStore`. The SDK's keys hold a digest of the server's URL, which binds tokens to it."""

    def __init__(self) -> None:
        self.path: Path = config_dir() / "mcp-auth.json"

    async def get(self, key: StoreKey, /) -> str | None:
        value: str | None = self._read().get(str(key), {}).get("value")
        return value

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        return bool(await in_thread(lambda: self._swap(str(key), expected, value, ttl)))

    async def put(self, key: StoreKey, value: str | None) -> None:
        while not await self.compare_and_set(key, await self.get(key), value, None):
            continue

    def _swap(self, key: str, expected: str | None, value: str | None, ttl: int | None) -> bool:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock"), timeout=10):
            entries = self._read()
            if entries.pop(key, {}).get("value") != expected:
                return False
            if value is not None:
                entries[key] = {"value": value, "expiresAt": None if ttl is None else time.time() + ttl}
            write_private(self.path, json.dumps({"version": VERSION, "entries": entries}, indent=2) + "\n")
            return True

    def _read(self) -> dict[str, dict[str, Any]]:
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["version"] > VERSION:
                raise OAuthError(f"{self.path} was written by a newer bdk. Upgrade this one.")
            now = time.time()
            return {key: each for key, each in stored["entries"].items() if (each["expiresAt"] or now) >= now}
        except FileNotFoundError:
            return {}
        except (ValueError, KeyError, TypeError, AttributeError):
            raise OAuthError(f"{self.path} is not a file of bdk's tokens. Move it away, and authorize again.") from None
