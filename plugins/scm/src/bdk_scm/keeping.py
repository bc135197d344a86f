"""Keeps what a model reads page by page, since reading it anew can take 100 requests for each page."""

from collections.abc import Awaitable, Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

from attrs import field, frozen

KEPT_ITEMS = 8
KEPT_SECONDS = 300

Value = TypeVar("Value")


@frozen
class _Reading:
    key: Hashable
    read: Callable[[], Awaitable[Any]] = field(eq=False)


class Keeper:
    async def get(self, key: Hashable, read: Callable[[], Awaitable[Value]], *, anew: bool = False) -> Value:
        """Callers that come together share one reading."""
        if anew:
            self._cached.cache_invalidate(_Reading(key, read))
        value: Value = await self._cached(_Reading(key, read))
        return value

    @cached_property
    def _cached(self) -> Any:
        from async_lru import alru_cache

        @alru_cache(maxsize=KEPT_ITEMS, ttl=KEPT_SECONDS)
        async def run(reading: _Reading) -> Any:
            return await reading.read()

        return run
