"""The control plane's SQLite database. Its queries are small and indexed, so they run on the event loop."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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
        self._undo = ExitStack()
        with self._explained():
            make_state_folder(folder)
            if not file.exists():
                file.touch(0o600)  # SQLite gives its journal the same mode.
            self._connection = sqlite3.connect(file, timeout=10, isolation_level=None)
            self._connection.row_factory = sqlite3.Row
            self._connection.executescript("PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")
            migrate_sqlite(self._connection, MIGRATIONS, f"The control plane in {folder}")

    def rows(self, query: str, *values: Any) -> list[sqlite3.Row]:
        with self._explained():
            return self._connection.execute(query, values).fetchall()

    def row(self, query: str, *values: Any) -> sqlite3.Row | None:
        return next(iter(self.rows(query, *values)), None)

    @contextmanager
    def transaction(self) -> Iterator[ExitStack]:
        """Nothing inside may await. It may be nested. What is pushed on the stack runs only if nothing is stored."""
        if self._connection.in_transaction:
            yield self._undo
            return
        with self._undo:
            with self._explained(), self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                yield self._undo
            self._undo.pop_all()

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeEncodeError:
            raise InvalidError("A name holds a character that is not valid Unicode.") from None
        except (sqlite3.Error, OSError) as error:
            from bdk_runtime.sqlite.database import explain

            raise explain(self.folder, error) from error
