"""Repositories' webhooks, kept for the deployments and laptops that follow them. Each reader keeps its own cursor."""

import asyncio
import contextlib
import json
import time
from collections.abc import Callable, Mapping
from typing import Any

from bdk_hosting.plane.database import Database

KEPT_SECONDS = 7 * 24 * 3600
_PAGE_EVENTS = 100
_PAGE_BYTES = 4 * 2**20


class Events:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._readers: dict[asyncio.Event, Callable[[str, str], bool]] = {}

    def add(self, team: str, repo: str, kind: str, fingerprint: str, headers: Mapping[str, str], body: bytes) -> bool:
        """Returns once it is on disk. False for a duplicate."""
        query = "INSERT OR IGNORE INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) RETURNING id"
        with self._database.transaction():
            self._database.rows("DELETE FROM events WHERE received < ?", time.time() - KEPT_SECONDS)
            added = self._database.rows(query, team, repo, kind, fingerprint, time.time(), json.dumps(headers), body)
        for arrived, follows in self._readers.items():
            if follows(team, repo):
                arrived.set()
        return bool(added)

    def last_id(self) -> int:
        row = self._database.row("SELECT seq FROM sqlite_sequence WHERE name = 'events'")
        return int(row[0]) if row else 0

    def page(self, team: str, repos: Mapping[str, int], after: int) -> tuple[list[dict[str, Any]], int]:
        """Events, oldest first, and the cursor past them. `repos` says where each repository's events begin."""
        query = """
            SELECT events.id FROM json_each(?) AS followed CROSS JOIN events
            WHERE team = ? AND repo = followed.key AND events.id > max(followed.value, ?)
            ORDER BY events.id LIMIT ?"""
        events, size = [], 0
        for (event_id,) in self._database.rows(query, json.dumps(repos), team, after, _PAGE_EVENTS):
            (row,) = self._database.rows("SELECT kind, headers, body FROM events WHERE id = ?", event_id)
            events.append({"id": event_id, "kind": row[0], "headers": json.loads(row[1]), "body": row[2]})
            if (size := size + len(row[2])) > _PAGE_BYTES:
                break
        return events, events[-1]["id"] if events else after

    async def wait(self, follows: Callable[[str, str], bool], seconds: float) -> None:
        """Until an event arrives that `follows`, given its team and repository, accepts."""
        self._readers[arrived := asyncio.Event()] = follows
        try:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(arrived.wait(), seconds)
        finally:
            del self._readers[arrived]
