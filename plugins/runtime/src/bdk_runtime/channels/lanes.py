"""Works through a stored queue: each lane in order, lanes side by side, with retries and parking."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress

from bdk.backoff import pause_after
from bdk.channels.errors import RetryLaterError
from bdk.errors import BdkError, describe
from bdk.store import Change, Postpone, QueueItem, Store
from bdk.text import shorten

MAX_ATTEMPTS = 12
MAX_RATE_LIMITS = 100
MAX_BACKOFF = 600.0
MAX_RETRY_AFTER = 86_400.0
DRAIN_SECONDS = 5.0

log = logging.getLogger("bdk.queues")

Work = Callable[[list[QueueItem]], Awaitable[float | None]]
"""Given a lane's items, of which the first is due, dequeues some or returns a time at which to be called again."""


def _is_permanent(error: Exception) -> bool:
    return isinstance(error, BdkError) and error.kind not in ("transient", "conflict", "unknown_outcome")


async def finish(tasks: Collection[asyncio.Task[object]], timeout: float = DRAIN_SECONDS) -> None:
    """Give tasks a while to end. None outlives this call, even if the server runs out of patience and cancels it."""
    try:
        if tasks:
            await asyncio.wait(tasks, timeout=timeout)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


class Lanes:
    def __init__(
        self,
        store: Store,
        queue: str,
        work: Work,
        *,
        width: int,
        lookahead: int = 1,
        poll: float = 1.0,
        on_park: Callable[[QueueItem], list[Change]] = lambda _: [],
    ) -> None:
        """`poll` is how often to look for what other processes have added. `on_park`'s changes go with the parking."""
        self._on_park = on_park
        self._store = store
        self._queue = queue
        self._work = work
        self._width = width
        self._lookahead = lookahead
        self._poll = poll
        self._busy: dict[str, asyncio.Task[None]] = {}
        self._resting: dict[str, float] = {}
        self._rate_limits: Counter[int] = Counter()
        self._changed = asyncio.Event()
        self._loops: list[asyncio.Task[None]] = []

    def start(self) -> None:
        self._loops = [asyncio.create_task(self._listen()), asyncio.create_task(self._assign())]

    async def drain(self) -> None:
        """An item that is cut short stays stored, for the next server."""
        loops, self._loops = self._loops, []
        for loop in loops:
            loop.cancel()
        await finish([*loops, *self._busy.values()])

    async def _listen(self) -> None:
        while True:
            await self._store.enqueued(self._queue, self._poll)
            self._changed.set()

    async def _assign(self) -> None:
        while True:
            self._changed.clear()
            try:
                soonest = await self._fill()
            except Exception as error:
                log.warning("Cannot read the %s: %s", self._queue, describe(error))
                soonest = None
            with suppress(TimeoutError):
                async with asyncio.timeout(None if soonest is None else soonest - time.time()):
                    await self._changed.wait()

    async def _fill(self) -> float | None:
        """Start the lanes that are due. Returns when the next one will be."""
        if len(self._busy) >= self._width:
            return None
        heads = await self._store.heads(self._queue, limit=self._width + len(self._resting) + 1)
        now = time.time()
        self._resting = {lane: until for lane, until in self._resting.items() if until > now}
        later = list(self._resting.values())
        for head in heads:
            if head.due > now:
                later.append(head.due)
            elif head.lane not in self._busy and head.lane not in self._resting and len(self._busy) < self._width:
                self._busy[head.lane] = asyncio.create_task(self._serve(head.lane))
        return min(later, default=None)

    async def _serve(self, lane: str) -> None:
        """One piece of work, so that a long lane cannot starve the others."""
        try:
            # Read again: the list of heads may be older than this lane's last write.
            items = await self._store.lane(self._queue, lane, limit=self._lookahead)
            if items and items[0].due <= time.time():
                await self._attempt(items)
        except Exception as error:
            log.warning("Cannot update the %s: %s", self._queue, describe(error))
            self._resting[lane] = time.time() + 5
        finally:
            del self._busy[lane]
            self._changed.set()

    async def _attempt(self, items: list[QueueItem]) -> None:
        item = items[0]
        try:
            until = await self._work(items)
        except Exception as error:
            await self._postpone(item, error)
            return
        self._rate_limits.pop(item.id, None)
        if until is not None:
            self._resting[item.lane] = until

    async def _postpone(self, item: QueueItem, error: Exception) -> None:
        delay = self._delay(item, error)
        reason = shorten(describe(error), 500)
        if delay is None:
            self._rate_limits.pop(item.id, None)
            log.error("Parked item %s of the %s, until POST /v1/parked/retry: %s", item.id, self._queue, reason)
            await self._store.write(Postpone(item.id, None, reason), *self._on_park(item))
        else:
            unexpected = item.attempts == 0 and not isinstance(error, BdkError | OSError)
            message = "Item %s of the %s failed; trying again in %.0f s: %s"
            log.warning(message, item.id, self._queue, delay, reason, exc_info=error if unexpected else None)
            await self._store.write(Postpone(item.id, time.time() + delay, reason))

    def _delay(self, item: QueueItem, error: Exception) -> float | None:
        """Seconds until the next attempt, or `None` to park."""
        if isinstance(error, RetryLaterError):
            # Being told to wait is no fault of the item's, so it is counted apart.
            self._rate_limits[item.id] += 1
            return min(error.after, MAX_RETRY_AFTER) if self._rate_limits[item.id] < MAX_RATE_LIMITS else None
        failures = item.attempts - self._rate_limits[item.id]
        if _is_permanent(error) or failures + 1 >= MAX_ATTEMPTS:
            return None
        return pause_after(failures + 1, 1, MAX_BACKOFF)
