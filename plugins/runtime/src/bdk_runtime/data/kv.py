"""`ctx.kv`."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

from bdk.context import Context
from bdk.data import Entry
from bdk.errors import InvalidError
from bdk.store import ABSENT, Delete, Put, StaleWriteError
from bdk_runtime.data.shelf import check_key, check_limit, check_value, open_shelf

NAMESPACE = "kv"

# Updates of one key take turns within a process. Left to race, n of them would need n² attempts.
_updating: WeakValueDictionary[tuple[int, str], asyncio.Lock] = WeakValueDictionary()


class StoredKeyValue:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    async def get(self, key: str, default: Any = None) -> Any:
        entry = await self.entry(key)
        return entry.value if entry else default

    async def entry(self, key: str) -> Entry | None:
        shelf = await open_shelf(self._ctx, NAMESPACE)
        record = await shelf.get(check_key(key))
        return Entry(key, record.value, record.version) if record else None

    async def set(self, key: str, value: Any, *, ttl: float | None = None, expect: int | None = None) -> bool:
        if ttl is not None and not (isinstance(ttl, int | float) and 0 < ttl < math.inf):
            raise InvalidError("ttl must be a positive number of seconds.")
        expires = None if ttl is None else time.time() + ttl
        return await self._write(Put(NAMESPACE, check_key(key), check_value(value), expect, expires))

    async def update(
        self, key: str, change: Callable[[Any], Any], *, default: Any = None, ttl: float | None = None
    ) -> Any:
        async with _updating.setdefault((id(self._ctx.host.store), check_key(key)), asyncio.Lock()):
            while True:
                entry = await self.entry(key)
                # A copy of the default, since `change` may alter it and then lose the race.
                value = change(entry.value if entry else check_value(default))
                if await self.set(key, value, ttl=ttl, expect=entry.version if entry else ABSENT):
                    return value

    async def delete(self, key: str, *, expect: int | None = None) -> bool:
        return await self._write(Delete(NAMESPACE, check_key(key), expect))

    async def list(self, prefix: str = "", *, limit: int = 1000, after: str | None = None) -> list[Entry]:
        shelf = await open_shelf(self._ctx, NAMESPACE)
        records = await shelf.records(prefix, check_limit(limit), after)
        return [Entry(record.key, record.value, record.version) for record in records]

    async def _write(self, change: Put | Delete) -> bool:
        shelf = await open_shelf(self._ctx, NAMESPACE)
        try:
            await shelf.write(change)
        except StaleWriteError:
            return False
        return True
