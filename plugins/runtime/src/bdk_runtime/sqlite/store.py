"""`bdk.store.Store` on SQLite."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing
from pathlib import Path
from sqlite3 import Connection
from typing import Any, TypeVar
from unicodedata import category
from zlib import crc32

import msgspec

from bdk.events import Event, decode_lines
from bdk.sessions import Session
from bdk.store import Change, DeleteSession, Enqueue, QueueItem, QueueStats, Record, Store, StoredSession
from bdk_runtime.group_commit import Arrivals, GroupCommit
from bdk_runtime.sqlite.changes import LIVE, Step, prepare, scope_word
from bdk_runtime.sqlite.database import UNSTORABLE, Database, damaged, explain, gone, unstorable
from bdk_runtime.sqlite.locks import Locks

T = TypeVar("T")
_Write = tuple[Sequence[Change], Sequence[Step]]

PAGE_BYTES = 2**20
MAX_QUERY_WORDS = 64
_TIDY_BATCH = 500

_SESSIONS = "SELECT session, version, next_index, holder, recoveries FROM sessions"
_RECORDS = "SELECT key, value, version FROM records"
_ITEMS = "SELECT items.id, items.lane, value, items.due, attempts, error FROM items"

_decode_session = msgspec.json.Decoder(Session).decode
_decode = msgspec.json.Decoder().decode


@asynccontextmanager
async def open_store(url: str, options: object = None) -> AsyncIterator[Store]:
    """`url` is `sqlite://` followed by the state folder."""
    folder = Path(url.removeprefix("sqlite://"))
    store = SqliteStore(folder, await Database.open(folder))
    try:
        yield store
    finally:
        await store.aclose()


class SqliteStore:
    def __init__(self, folder: Path, database: Database) -> None:
        self._folder = folder
        self._database = database
        self._locks = Locks(folder)
        self._writes = GroupCommit(self._commit)
        self._arrivals = Arrivals()

    async def aclose(self) -> None:
        try:
            await self._writes.aclose()
        finally:
            self._database.close()
            self._locks.close()

    @property
    def process(self) -> str:
        return self._locking(self._locks.process)

    async def is_alive(self, process: str) -> bool:
        return self._locking(self._locks.is_alive, process)

    async def try_lease(self) -> bool:
        return self._locking(self._locks.try_lease)

    def write(self, *changes: Change) -> asyncio.Future[None]:
        try:
            steps = [prepare(change) for change in changes]
        except UNSTORABLE as error:
            return self._writes.refuse(unstorable(error))
        return self._writes.submit((changes, steps))

    async def session(self, session_id: str) -> StoredSession | None:
        found = await self._select(_session, f"{_SESSIONS} WHERE id = ?", session_id)
        return found[0] if found else None

    async def sessions(
        self,
        *,
        limit: int,
        principal: str | None = None,
        before: tuple[str, str] | None = None,
        search: str | None = None,
    ) -> list[StoredSession]:
        where, values = "root_id IS NULL", []
        if principal is not None:
            where += " AND principal = ?"
            values.append(principal)
        if before:
            where += " AND (updated_at, id) < (?, ?)"
            values.extend(before)
        if search:
            where += " AND instr(label, ?)"
            values.append(search.casefold())
        sql = f"{_SESSIONS} WHERE {where} ORDER BY updated_at DESC, id DESC LIMIT ?"
        return await self._select(_session, sql, *values, limit)

    async def held_sessions(self) -> list[StoredSession]:
        return await self._select(_session, f"{_SESSIONS} INDEXED BY sessions_held WHERE held ORDER BY id")

    async def events(self, session_id: str, start_index: int = 0) -> list[Event]:
        def read_page(db: Connection) -> list[Event]:
            page = bytearray()
            sql = "SELECT crc32, lines FROM chunks WHERE session_id = ? AND last_index >= ? ORDER BY last_index"
            with closing(db.execute(sql, (session_id, min(start_index, 2**63 - 1)))) as chunks:
                for checksum, lines in chunks:
                    if not isinstance(lines, bytes) or crc32(lines) != checksum:
                        raise damaged(self._folder, f"the events of session {session_id} are not as they were written")
                    page += lines
                    if len(page) >= PAGE_BYTES:
                        break
            return [event for event in decode_lines(bytes(page)) if event.index >= start_index]

        return await self._database.read(read_page)

    async def get(self, namespace: str, key: str) -> Record | None:
        sql = f"{_RECORDS} WHERE namespace = ? AND key = ? AND {LIVE}"
        found = await self._select(_record, sql, namespace, key, time.time())
        return found[0] if found else None

    async def records(
        self, namespace: str, prefix: str = "", *, limit: int = 1000, after: str | None = None, reverse: bool = False
    ) -> list[Record]:
        low, high = key_range(prefix, after, reverse=reverse)
        sql = (
            f"{_RECORDS} WHERE namespace = ? AND key >= CAST(? AS TEXT) AND key < CAST(? AS TEXT) AND {LIVE}"
            f" ORDER BY key {'DESC' if reverse else 'ASC'} LIMIT ?"
        )
        return await self._select(_record, sql, namespace, low, high, time.time(), limit)

    async def blob(self, namespace: str, key: str) -> bytes | None:
        sql = f"SELECT blob FROM records WHERE namespace = ? AND key = ? AND {LIVE}"
        found: list[bytes | None] = await self._select(lambda blob: blob, sql, namespace, key, time.time())
        return found[0] if found else None

    async def search(self, namespace: str, query: str, *, limit: int = 10) -> list[Record]:
        words = query_words(query)
        if not words:
            return []
        any_word = " OR ".join(f'"{word}"' for word in words)
        sql = (
            "SELECT key, value, version FROM words CROSS JOIN records ON version = words.rowid"
            f" WHERE words MATCH ? AND namespace = ? AND {LIVE} ORDER BY bm25(words, 0, 1), version DESC LIMIT ?"
        )
        match = f'scope: "{scope_word(namespace)}" AND text: ({any_word})'
        return await self._select(_record, sql, match, namespace, time.time(), limit)

    async def heads(self, queue: str, *, limit: int = 100) -> list[QueueItem]:
        sql = f"{_ITEMS} JOIN heads USING (id) WHERE heads.queue = ? ORDER BY heads.due, heads.id LIMIT ?"
        return await self._select(_item, sql, queue, limit)

    async def lane(self, queue: str, lane: str, *, limit: int = 100) -> list[QueueItem]:
        sql = f"{_ITEMS} WHERE queue = ? AND parked = 0 AND lane = ? ORDER BY id LIMIT ?"
        return await self._select(_item, sql, queue, lane, limit)

    async def parked(self, queue: str, *, limit: int = 100) -> list[QueueItem]:
        return await self._select(_item, f"{_ITEMS} WHERE queue = ? AND parked = 1 ORDER BY id LIMIT ?", queue, limit)

    async def queue_stats(self, queue: str) -> QueueStats:
        sql = "SELECT count(*) FILTER (WHERE NOT parked), count(*) FILTER (WHERE parked) FROM items WHERE queue = ?"
        return (await self._select(QueueStats, sql, queue))[0]

    async def enqueued(self, queue: str, timeout: float) -> None:
        await self._arrivals.wait(queue, timeout)

    async def tidy(self) -> None:
        now = time.time()
        expired = f"SELECT version FROM records WHERE expires <= ? LIMIT {_TIDY_BATCH}"
        delete = f"DELETE FROM records WHERE version IN ({expired})"
        while await self._select(int, expired, now):
            await self._writes.submit(((), [lambda db: db.execute(delete, (now,))]))
        self._locking(self._locks.sweep)

    async def _commit(self, writes: list[_Write]) -> list[Exception | None]:
        errors = await self._database.commit([steps for _, steps in writes])
        deleted = False
        for (changes, _), error in zip(writes, errors, strict=True):
            for change in changes if error is None else ():
                if isinstance(change, Enqueue):
                    self._arrivals.announce(change.queue)
                deleted |= isinstance(change, DeleteSession)
        if deleted:
            await self._database.scrub()
        return errors

    async def _select(self, build: Callable[..., T], sql: str, *values: object) -> list[T]:
        return await self._database.read(lambda db: [build(*row) for row in db.execute(sql, values).fetchall()])

    def _locking(self, action: Callable[..., T], *args: str) -> T:
        try:
            return action(*args)
        except FileNotFoundError as error:
            raise gone(self._folder) from error
        except OSError as error:
            raise explain(self._folder, error) from error


def key_range(prefix: str, after: str | None, *, reverse: bool) -> tuple[bytes, bytes]:
    # One bound on each side, so that the index serves both. Keys compare as UTF-8, which has no byte 0xFF.
    low = prefix.encode(errors="surrogatepass")
    high = low + b"\xff"
    if after is not None and reverse:
        high = min(high, after.encode(errors="surrogatepass"))
    elif after is not None:
        low = max(low, after.encode(errors="surrogatepass") + b"\0")
    return low, high


def query_words(query: str) -> list[str]:
    """Distinct words, with no character that a search engine could read as an operator."""
    plain = "".join(char if category(char)[0] in "LMN" else " " for char in query[: MAX_QUERY_WORDS * 100])
    return list(dict.fromkeys(plain.split()))[:MAX_QUERY_WORDS]


def _session(encoded: bytes, *rest: Any) -> StoredSession:
    return StoredSession(_decode_session(encoded), *rest)


def _record(key: str, value: bytes, version: int) -> Record:
    return Record(key, _decode(value), version)


def _item(item_id: int, lane: str, value: bytes, *rest: Any) -> QueueItem:
    return QueueItem(item_id, lane, _decode(value), *rest)
