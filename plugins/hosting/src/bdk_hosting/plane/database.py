"""The control plane's SQLite database. Its queries are small and indexed, so they run on the event loop."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bdk.errors import InvalidError, NotFoundError
from bdk_runtime.migrations import migrate_sqlite
from bdk_runtime.state_folder import make_state_folder

FILE_NAME = "hosting.db"

_FIRST = """
CREATE TABLE keys (
    id TEXT PRIMARY KEY, team TEXT NOT NULL, user TEXT NOT NULL, name TEXT NOT NULL, digest TEXT NOT NULL UNIQUE,
    created_at TEXT NOT NULL, revoked_at TEXT
);
CREATE TABLE invitations (digest TEXT PRIMARY KEY, team TEXT NOT NULL, user TEXT NOT NULL, expires REAL NOT NULL);
CREATE TABLE vault (
    owner TEXT NOT NULL, name TEXT NOT NULL, created_at TEXT NOT NULL, sealed BLOB NOT NULL, PRIMARY KEY (owner, name)
);
CREATE TABLE deployments (
    id TEXT PRIMARY KEY, team TEXT NOT NULL, slug TEXT NOT NULL, record TEXT NOT NULL, UNIQUE (team, slug)
);
CREATE TABLE releases (
    id TEXT PRIMARY KEY, deployment_id TEXT NOT NULL REFERENCES deployments ON DELETE CASCADE,
    version INTEGER NOT NULL, record TEXT NOT NULL, UNIQUE (deployment_id, version)
);
CREATE TABLE rollouts (
    id INTEGER PRIMARY KEY AUTOINCREMENT, deployment_id TEXT NOT NULL REFERENCES deployments ON DELETE CASCADE,
    release_id TEXT, status TEXT NOT NULL DEFAULT 'pending', error TEXT
);
CREATE INDEX rollouts_in_order ON rollouts (deployment_id, status, id);
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT, team TEXT NOT NULL, repo TEXT NOT NULL, kind TEXT NOT NULL,
    fingerprint TEXT NOT NULL, received REAL NOT NULL, headers TEXT NOT NULL, body BLOB NOT NULL,
    UNIQUE (team, fingerprint)
);
CREATE INDEX events_by_repo ON events (team, repo, id);
CREATE INDEX events_by_age ON events (received)
"""

MIGRATIONS = [_FIRST]


class Database:
    def __init__(self, folder: Path, *, create: bool = True) -> None:
        self.folder = folder
        file = folder / FILE_NAME
        if not (create or file.exists()):
            raise NotFoundError(f"{folder} holds no control plane. Check --state-root.")
        make_state_folder(folder)
        if not file.exists():
            file.touch(0o600)  # SQLite gives its journal the same mode.
        self._connection = sqlite3.connect(file, timeout=10, isolation_level=None)
        self._connection.row_factory = sqlite3.Row
        try:
            self._connection.executescript("PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")
            migrate_sqlite(self._connection, MIGRATIONS, f"The control plane in {folder}")
        except sqlite3.DatabaseError as error:
            raise InvalidError(f"Cannot open {file}: {error}.") from None

    def rows(self, query: str, *values: Any) -> list[sqlite3.Row]:
        return self._connection.execute(query, values).fetchall()

    def row(self, query: str, *values: Any) -> sqlite3.Row | None:
        return next(iter(self.rows(query, *values)), None)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Nothing inside may await. It may be nested."""
        if self._connection.in_transaction:
            yield
            return
        self._connection.execute("BEGIN IMMEDIATE")
        with self._connection:
            yield

    def close(self) -> None:
        self._connection.close()
