"""What any store needs, whatever its database: writes that share a commit, and waiting for a queue."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Generic, TypeVar

from bdk.errors import UnavailableError

Write = TypeVar("Write")

MAX_GROUP = 256


class GroupCommit(Generic[Write]):
    """Commits writes in order. Those that arrive during one commit share the next.

    `commit` returns each write's own error or `None`, and raises if the whole group failed.
    """

    def __init__(self, commit: Callable[[list[Write]], Awaitable[Sequence[Exception | None]]]) -> None:
        self._commit = commit
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[tuple[Write, asyncio.Future[None]]] = deque()
        self._flushing: asyncio.Task[None] | None = None
        self._closed = False

    def submit(self, write: Write) -> asyncio.Future[None]:
        if self._closed:
            return self.refuse(UnavailableError("The agent's state is closed, because the agent is stopping."))
        outcome: asyncio.Future[None] = self._loop.create_future()
        self._waiting.append((write, outcome))
        if self._flushing is None or self._flushing.done():
            self._flushing = self._loop.create_task(self._flush())
        return outcome

    def refuse(self, error: Exception) -> asyncio.Future[None]:
        outcome: asyncio.Future[None] = self._loop.create_future()
        outcome.set_exception(error)
        return outcome

    async def aclose(self) -> None:
        """Finish what was submitted, even if cancelled meanwhile, and take no more."""
        self._closed = True
        cancelled = None
        while self._flushing and not self._flushing.done():
            try:
                await asyncio.wait([self._flushing])
            except asyncio.CancelledError as error:
                cancelled = error
        if cancelled:
            raise cancelled

    async def _flush(self) -> None:
        while self._waiting:
            group = [self._waiting.popleft() for _ in range(min(len(self._waiting), MAX_GROUP))]
            try:
                errors = await self._commit([write for write, _ in group])
            except Exception as failure:
                errors = [failure] * len(group)
            for (_, outcome), error in zip(group, errors, strict=True):
                if outcome.cancelled():
                    continue
                if error is None:
                    outcome.set_result(None)
                else:
                    outcome.set_exception(error)


class Arrivals:
    """Implements `Store.enqueued`."""

    def __init__(self) -> None:
        self._added: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)

    def announce(self, queue: str) -> None:
        self._added[queue].set()

    async def wait(self, queue: str, timeout: float) -> None:
        added = self._added[queue]
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await added.wait()
        added.clear()
