"""The store's queries."""

import time
from typing import Any

import msgspec

from bdk.events import Event, decode_lines
from bdk.sessions import Session
from bdk.store import QueueItem, QueueStats, Record, StoredSession
from bdk_cluster.postgres.changes import words_of
from bdk_cluster.postgres.database import Database
from bdk_runtime.sqlite.store import PAGE_BYTES, key_range, query_words

PAGE_CHUNKS = 500

_SESSIONS = "SELECT session, version, next_index, holder, recoveries FROM sessions"
_LIVE = "namespace = $1 AND coalesce(expires > $2, true)"
_ITEMS = "SELECT id, lane, value, due, attempts, error FROM items"

_decode_session = msgspec.json.Decoder(Session).decode
_decode = msgspec.json.Decoder().decode


class Reading:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def session(self, session_id: str) -> StoredSession | None:
        found = await self._sessions("id = $1", _sought(session_id))
        return found[0] if found else None

    async def sessions(
        self,
        *,
        limit: int,
        principal: str | None = None,
        before: tuple[str, str] | None = None,
        search: str | None = None,
    ) -> list[StoredSession]:
        values: list[object] = [limit]

        def bound(text: str) -> str:
            values.append(_sought(text))
            return f"${len(values)}::bytea"

        where = "root_id IS NULL"
        if principal is not None:
            where += f" AND principal = {bound(principal)}"
        if before:
            where += f" AND (updated_at, id) < ({bound(before[0])}, {bound(before[1])})"
        if search:
            where += f" AND position({bound(search.casefold())} IN label) > 0"
        return await self._sessions(f"{where} ORDER BY updated_at DESC, id DESC LIMIT $1", *values)

    async def held_sessions(self) -> list[StoredSession]:
        return await self._sessions("held ORDER BY id")

    async def events(self, session_id: str, start_index: int = 0) -> list[Event]:
        sql = f"""
            SELECT lines FROM (
                SELECT last_index, lines, sum(length(lines)) OVER (ORDER BY last_index) - length(lines) AS before
                FROM chunks WHERE session_id = $1 AND last_index >= $2 ORDER BY last_index LIMIT {PAGE_CHUNKS}
            ) page WHERE before < {PAGE_BYTES} ORDER BY last_index"""
        chunks = await self._database.fetch(sql, _sought(session_id), min(start_index, 2**63 - 1))
        return [event for event in decode_lines(b"".join(lines for (lines,) in chunks)) if event.index >= start_index]

    async def get(self, namespace: str, key: str) -> Record | None:
        found = await self._records(f"WHERE {_LIVE} AND key = $3", namespace, _sought(key))
        return found[0] if found else None

    async def records(
        self, namespace: str, prefix: str = "", *, limit: int = 1000, after: str | None = None, reverse: bool = False
    ) -> list[Record]:
        order = "DESC" if reverse else "ASC"
        sql = f"WHERE {_LIVE} AND key >= $3 AND key < $4 ORDER BY key {order} LIMIT $5"
        return await self._records(sql, namespace, *key_range(prefix, after, reverse=reverse), limit)

    async def blob(self, namespace: str, key: str) -> bytes | None:
        sql = f"SELECT blob FROM records WHERE {_LIVE} AND key = $3"
        blob: bytes | None = await self._database.value(sql, _sought(namespace), time.time(), _sought(key))
        return blob

    async def search(self, namespace: str, query: str, *, limit: int = 10) -> list[Record]:
        """A word counts for more the fewer records have it, and the shorter the record."""
        if not (words := words_of(" ".join(query_words(query)))):
            return []
        sql = f"""
            JOIN (
                SELECT key, sum(weight) AS score FROM (
                    SELECT key, 1 / ln(1 + count(*) OVER (PARTITION BY word)) / ln(9 + cardinality(words)) AS weight
                    FROM records, unnest(stems($3)) word WHERE {_LIVE} AND words && stems($3) AND word = ANY (words)
                ) hits GROUP BY key
            ) scores USING (key) WHERE namespace = $1 ORDER BY score DESC, version DESC LIMIT $4"""
        return await self._records(sql, namespace, words, limit)

    async def heads(self, queue: str, *, limit: int = 100) -> list[QueueItem]:
        # Skips from lane to lane in the index, so that a lane's backlog costs nothing.
        first = "SELECT lane, id, due FROM items WHERE queue = $1 AND NOT parked {} ORDER BY lane, id LIMIT 1"
        sql = f"""
            WHERE id = ANY (ARRAY(
                WITH RECURSIVE heads AS (
                    ({first.format("")})
                    UNION ALL SELECT later.* FROM heads, LATERAL ({first.format("AND lane > heads.lane")}) later
                ) SELECT id FROM heads ORDER BY due, id LIMIT $2
            )) ORDER BY due, id"""
        return await self._items(sql, queue, limit)

    async def lane(self, queue: str, lane: str, *, limit: int = 100) -> list[QueueItem]:
        sql = "WHERE queue = $1 AND NOT parked AND lane = $2 ORDER BY id LIMIT $3"
        return await self._items(sql, queue, _sought(lane), limit)

    async def parked(self, queue: str, *, limit: int = 100) -> list[QueueItem]:
        return await self._items("WHERE queue = $1 AND parked ORDER BY id LIMIT $2", queue, limit)

    async def queue_stats(self, queue: str) -> QueueStats:
        sql = "SELECT count(*) FILTER (WHERE NOT parked), count(*) FILTER (WHERE parked) FROM items WHERE queue = $1"
        return QueueStats(*(await self._database.fetch(sql, _sought(queue)))[0])

    async def _sessions(self, where: str, *values: object) -> list[StoredSession]:
        rows = await self._database.fetch(f"{_SESSIONS} WHERE {where}", *values)
        return [StoredSession(_decode_session(encoded), *rest) for encoded, *rest in rows]

    async def _records(self, clauses: str, namespace: str, *values: object) -> list[Record]:
        sql = f"SELECT key, value, version FROM records {clauses}"
        rows = await self._database.fetch(sql, _sought(namespace), time.time(), *values)
        return [Record(key.decode(), _decode(value), version) for key, value, version in rows]

    async def _items(self, clauses: str, queue: str, *values: object) -> list[QueueItem]:
        return [_item(*row) for row in await self._database.fetch(f"{_ITEMS} {clauses}", _sought(queue), *values)]


def _sought(text: str) -> bytes:
    """Text that could never be stored is simply not found."""
    return text.encode(errors="surrogatepass")


def _item(item_id: int, lane: bytes, value: bytes, due: float, attempts: int, error: Any) -> QueueItem:
    return QueueItem(item_id, lane.decode(), _decode(value), due, attempts, None if error is None else error.decode())
