"""Copies one agent's SQLite state into PostgreSQL, in one transaction. Versions and item ids stay as they are."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import asyncpg

from bdk.errors import ConflictError
from bdk_cluster.postgres.changes import prepare, words_of
from bdk_cluster.postgres.database import FAULTS, Database, explain, open_database
from bdk_cluster.snapshots import snapshot
from bdk_runtime.sqlite.locks import Locks
from bdk_runtime.workspace.mirror import Manifest, changes


def _bytes(*columns: str) -> str:
    return ", ".join(f"CAST({column} AS BLOB)" for column in columns)


_TABLES = {
    "sessions": f"SELECT {_bytes('id')}, version, next_index, holder, recoveries, held,"
    f" {_bytes('principal', 'root_id', 'updated_at', 'label')}, session FROM sessions",
    "chunks": f"SELECT {_bytes('session_id')}, last_index, lines FROM chunks",
    "records": f"SELECT version, {_bytes('namespace', 'key')}, expires, {_bytes('session_id')},"
    " (SELECT text FROM words WHERE rowid = version), value, blob FROM records",
    "items": f"SELECT id, {_bytes('queue', 'lane')}, due, parked, attempts, {_bytes('session_id', 'error')}, value"
    " FROM items",
}
_CONVERSIONS: dict[str, tuple[int, Any]] = {"sessions": (5, bool), "records": (5, words_of), "items": (4, bool)}
"""The column, if any, whose type differs between the two."""


def check_unused(folder: Path) -> None:
    """Whatever a running server stored after the copy would be left behind."""
    locks = Locks(folder)
    try:
        is_running = any(locks.is_alive(file.name) for file in (folder / "processes").glob("proc_*"))
        # Trying the lease would make its file, which a dry run must not.
        if is_running or ((folder / "lease.lock").exists() and not locks.try_lease()):
            raise ConflictError(f"The state in {folder} is in use. Stop its server first.")
    finally:
        locks.close()


async def check_empty(url: str, agent: str) -> None:
    """Changes nothing, so it also serves a dry run."""
    connection = await Database(url, agent).reach()
    try:
        if await connection.fetchval("SELECT to_regclass('sessions') IS NOT NULL"):
            await _require_empty(connection, agent)
    except FAULTS as error:
        raise explain(error) from None
    finally:
        connection.terminate()


async def copy_state(folder: Path, url: str, agent: str) -> dict[str, int]:
    """Returns how many rows each table got, and the number of `workspaces`."""
    async with open_database(url, agent) as database:
        connection = await database.reach()
        try:
            with snapshot(folder) as source:
                async with connection.transaction():
                    await connection.execute(f"LOCK replicas, {', '.join(_TABLES)}")
                    await _require_empty(connection, agent)
                    counts = await _copy_tables(source, connection)
                    return counts | {"workspaces": await _copy_workspaces(folder, connection)}
        except FAULTS as error:
            raise explain(error) from None
        finally:
            connection.terminate()


async def _require_empty(connection: asyncpg.Connection, agent: str) -> None:
    if await connection.fetchval("SELECT " + " OR ".join(f"EXISTS (SELECT FROM {table})" for table in _TABLES)):
        raise ConflictError(f"The database already has state for the agent {agent}. Nothing was copied.")


async def _copy_tables(source: sqlite3.Connection, connection: asyncpg.Connection) -> dict[str, int]:
    counts = {}
    for table in _TABLES:
        status = await connection.copy_records_to_table(table, records=_rows(source, table))
        counts[table] = int(status.split()[-1])
    await connection.execute("UPDATE records SET words = stems(words) WHERE words IS NOT NULL")
    used = dict(source.execute("SELECT name, seq FROM sqlite_sequence"))
    for table, column in (("records", "version"), ("items", "id")):
        sql = "SELECT setval(pg_get_serial_sequence($1, $2), $3, false)"
        await connection.execute(sql, table, column, used.get(table, 0) + 1)
    return counts


def _rows(source: sqlite3.Connection, table: str) -> Iterator[list[Any]]:
    place, convert = _CONVERSIONS.get(table, (0, bytes))
    for row in map(list, source.execute(_TABLES[table])):
        if row[place] is not None:
            row[place] = convert(row[place])
        yield row


async def _copy_workspaces(folder: Path, connection: asyncpg.Connection) -> int:
    workspaces = [path for path in folder.glob("workspaces/[!.]*") if path.is_dir()]
    for workspace in workspaces:
        for batch in changes(workspace, Manifest()):
            await connection.executemany("SELECT apply_change($1, 0)", [(prepare(change),) for change in batch])
    return len(workspaces)
