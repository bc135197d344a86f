"""`bdk.store.SharedStore` on PostgreSQL."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from itertools import count
from typing import Any, NamedTuple

from bdk.errors import UnavailableError
from bdk.store import Change, DeleteSession, Enqueue, Observer, SaveSession, SharedStore, StaleWriteError
from bdk_cluster.postgres.changes import Row, prepare
from bdk_cluster.postgres.database import Database, open_database
from bdk_cluster.postgres.membership import Membership
from bdk_cluster.postgres.reading import Reading
from bdk_cluster.postgres.schema import STALE
from bdk_runtime.background import Background
from bdk_runtime.group_commit import Arrivals, GroupCommit
from bdk_runtime.sqlite.database import UNSTORABLE, unstorable

_TIDY_BATCH = 500


class _Write(NamedTuple):
    process: str
    rows: list[Row]
    news: set[str]


@asynccontextmanager
async def open_store(url: str, options: Mapping[str, Any]) -> AsyncIterator[SharedStore]:
    """`options` has the `agent`'s slug. With `temporal`, the dispatcher has this replica watched."""
    watched = bool(options.get("temporal"))
    async with (
        open_database(url, options["agent"]) as database,
        aclosing(PostgresStore(database, watched=watched)) as store,
    ):
        await store.join()
        yield store


class PostgresStore(Reading):
    def __init__(self, database: Database, *, watched: bool) -> None:
        super().__init__(database)
        self.schema = database.schema
        self.membership = Membership(database, self._hear, watched=watched)
        self.lease: Callable[[], Awaitable[bool]] = self.membership.try_lease
        self._writes = GroupCommit(self._commit)
        self._serials = count(1)
        self._arrivals = Arrivals()
        self._observers: list[Observer] = []
        self._background = Background()

    async def join(self) -> None:
        await self.membership.join()
        self._background.start(self.membership.keep(self._presumed_dead))

    async def aclose(self) -> None:
        try:
            await self._background.finish(0)
            await self._writes.aclose()
        finally:
            await self.membership.leave()

    @property
    def process(self) -> str:
        return self.membership.name

    def observe(self, observer: Observer) -> None:
        self._observers.append(observer)

    async def is_alive(self, process: str) -> bool:
        return await self.membership.is_alive(process)

    async def try_lease(self) -> bool:
        return await self.lease()

    def write(self, *changes: Change) -> asyncio.Future[None]:
        try:
            rows = [prepare(change) for change in changes]
        except UNSTORABLE as error:
            return self._writes.refuse(unstorable(error))
        return self._writes.submit(_Write(self.process, rows, {news for news in map(_news, changes) if news}))

    async def enqueued(self, queue: str, timeout: float) -> None:
        await self._arrivals.wait(queue, timeout)

    async def unheld_count(self) -> int:
        """How many sessions wait for a replica."""
        return int(
            await self._database.value(
                "SELECT count(*) FROM sessions WHERE held AND holder IS NULL AND root_id IS NULL"
            )
        )

    async def tidy(self) -> None:
        expired = f"SELECT ctid FROM records WHERE expires <= $1 LIMIT {_TIDY_BATCH} FOR UPDATE SKIP LOCKED"
        now = time.time()
        while await self._database.fetch(f"DELETE FROM records WHERE ctid = ANY (ARRAY({expired})) RETURNING 1", now):
            pass

    async def _commit(self, writes: list[_Write]) -> list[Exception | None]:
        process = self.process
        sent = {place: write for place, write in enumerate(writes) if write.process == process and write.rows}
        rows = [row | {"write": place} for place, write in sent.items() for row in write.rows]
        news = list({item for write in sent.values() for item in write.news})
        sql = "SELECT apply_writes($1, $2, $3, $4, $5)"
        states = await self._database.value(sql, process, next(self._serials), time.time(), rows, news)
        if states is None:
            raise _fenced()
        errors: list[Exception | None] = [None if write.process == process else _fenced() for write in writes]
        for (place, write), state in zip(sent.items(), states, strict=True):
            if state == STALE:
                errors[place] = StaleWriteError("It was changed or deleted by someone else. Read it and try again.")
            elif state:
                errors[place] = unstorable(ValueError(f"a key or value is too long for PostgreSQL (SQLSTATE {state})"))
            else:
                for item in write.news:
                    if item.startswith("queue "):
                        self._hear(item)
        return errors

    def _hear(self, news: str) -> None:
        kind, _, name = news.partition(" ")
        if kind == "queue":
            self._arrivals.announce(name)
        else:
            for observer in self._observers:
                observer.session_changed(name)

    async def _presumed_dead(self) -> None:
        for observer in self._observers:
            await observer.presumed_dead()


def _news(change: Change) -> str | None:
    """What other replicas are told. They also poll, so a name that NOTIFY cannot carry only costs time."""
    match change:
        case SaveSession():
            news = f"session {change.stored.session.session_id}"
        case DeleteSession():
            news = f"session {change.session_id}"
        case Enqueue():
            news = f"queue {change.queue}"
        case _:
            return None
    return news if news.isprintable() and len(news) < 1000 else None


def _fenced() -> UnavailableError:
    return UnavailableError("This replica was presumed dead, and is joining again. Try again.", code="replica_fenced")
