"""Brings a database's tables up to date. A format's number counts the migrations that the database has had."""

import sqlite3
from collections.abc import Iterator, Sequence

from bdk.errors import UnsupportedError


def pending(migrations: Sequence[str], version: int, subject: str) -> list[tuple[int, str]]:
    """The scripts that a database of format `version` lacks, each with the format that it leads to."""
    if version > len(migrations):
        raise UnsupportedError(
            f"{subject} has format {version}, from a newer bdk; this one reads up to format {len(migrations)}. "
            "Upgrade bdk.",
            code="newer_state",
        )
    return list(enumerate(migrations[version:], version + 1))


def migrate_sqlite(db: sqlite3.Connection, migrations: Sequence[str], subject: str) -> None:
    """All of them or none, once, however many processes open the database together. Leaves it in WAL mode."""

    def lacking() -> list[tuple[int, str]]:
        return pending(migrations, db.execute("PRAGMA user_version").fetchone()[0], subject)

    is_current = not lacking()
    if db.execute("PRAGMA journal_mode").fetchone()[0] != "wal":
        # A new database has nothing to roll back to, and a journal file would cost three more fsyncs.
        db.executescript("PRAGMA journal_mode = MEMORY; PRAGMA journal_mode = WAL;")
    if is_current:
        return
    db.execute("BEGIN IMMEDIATE")
    with db:
        for number, script in lacking():
            for statement in _statements(f"{script}; PRAGMA user_version = {number}"):
                db.execute(statement)


def _statements(script: str) -> Iterator[str]:
    """`executescript` would end the transaction."""
    statement = ""
    for piece in script.split(";"):
        if sqlite3.complete_statement(statement := f"{statement}{piece};"):
            yield statement
            statement = ""
