"""The connections. Statements run on the event loop; only the wait for the disk goes to a thread.

A statement takes microseconds, far less than handing it to a thread and contending for the GIL.
"""

import asyncio
import os
import sqlite3
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from bdk.backoff import pause_after
from bdk.errors import BdkError, InvalidError, UnavailableError
from bdk.store import StaleWriteError
from bdk_runtime.migrations import migrate_sqlite
from bdk_runtime.sqlite.changes import Step
from bdk_runtime.sqlite.locks import pinned, try_lock, unlock
from bdk_runtime.sqlite.schema import MIGRATIONS
from bdk_runtime.state_folder import make_state_folder

T = TypeVar("T")

FILE_NAME = "state.db"
BUSY_SECONDS = 30.0

UNSTORABLE = (UnicodeError, OverflowError, RecursionError, TypeError, sqlite3.DataError, sqlite3.IntegrityError)
"""What a bad value raises, as opposed to bad storage."""

_SETTINGS = """
PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16777216;
"""


class Database:
    def __init__(self, folder: Path, writer: sqlite3.Connection, reader: sqlite3.Connection, opened: ExitStack) -> None:
        self._folder = folder
        self._file = (folder / FILE_NAME).absolute()
        self._identity = self._file.stat()
        self._writer = writer
        self._reader = reader
        self._opened = opened
        self._disk = ThreadPoolExecutor(1, "bdk-commit")

    @classmethod
    async def open(cls, folder: Path) -> "Database":
        return await _patiently(folder, lambda: cls(folder, *_connect(folder)))

    def read(self, query: Callable[[sqlite3.Connection], T]) -> Awaitable[T]:
        return _patiently(self._folder, lambda: query(self._reader))

    async def commit(self, writes: Sequence[Sequence[Step]]) -> list[Exception | None]:
        """One transaction, in which each write succeeds or fails as a whole."""
        errors = await _patiently(self._folder, lambda: self._apply(writes))
        try:
            await asyncio.get_running_loop().run_in_executor(self._disk, self._finish)
        except sqlite3.Error as error:
            raise explain(self._folder, error) from error
        return errors

    async def scrub(self) -> None:
        """Empty the write-ahead log, which still holds what was deleted. If it is in use, it is overwritten later."""
        with suppress(sqlite3.Error):
            await asyncio.get_running_loop().run_in_executor(
                self._disk, self._writer.executescript, "PRAGMA wal_checkpoint(TRUNCATE)"
            )

    def close(self) -> None:
        self._disk.shutdown()
        self._opened.close()

    def _apply(self, writes: Sequence[Sequence[Step]]) -> list[Exception | None]:
        self._check_in_place()
        self._writer.execute("BEGIN IMMEDIATE")
        try:
            return [self._apply_one(steps) for steps in writes]
        except BaseException:
            self._writer.rollback()
            raise

    def _check_in_place(self) -> None:
        """SQLite would go on writing to a deleted file, and all of that would be lost when this process ends."""
        with suppress(FileNotFoundError):
            if os.path.samestat(self._file.stat(), self._identity):
                return
        raise gone(self._folder)

    def _apply_one(self, steps: Sequence[Step]) -> Exception | None:
        db, failure = self._writer, None
        db.execute("SAVEPOINT write")
        try:
            for step in steps:
                step(db)
        except (StaleWriteError, sqlite3.ProgrammingError, *UNSTORABLE) as error:
            db.execute("ROLLBACK TO write")
            failure = error if isinstance(error, StaleWriteError) else unstorable(error)
        db.execute("RELEASE write")
        return failure

    def _finish(self) -> None:
        try:
            self._writer.execute("COMMIT")
        except sqlite3.Error:
            self._writer.rollback()
            raise


def unstorable(error: Exception) -> InvalidError:
    return InvalidError(f"The value cannot be stored: {error}.", code="unstorable")


def damaged(folder: Path, cause: object) -> BdkError:
    remedy = "Restore it from a backup, or move it away to start afresh."
    return BdkError(f"The state in {folder} is damaged ({cause}). {remedy}", code="damaged_state")


def gone(folder: Path) -> UnavailableError:
    message = f"The state in {folder} was deleted, moved or replaced while in use. Restart the agent."
    return UnavailableError(message, code="storage_failed")


def explain(folder: Path, error: Exception) -> BdkError:
    if _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return damaged(folder, error)
    if _is_busy(error):
        remedy = f"Another process has kept it locked for {BUSY_SECONDS:g} seconds; stop that one."
        return UnavailableError(f"The state in {folder} is busy. {remedy}", code="storage_busy")
    cause = error.strerror if isinstance(error, OSError) and error.strerror else error
    remedy = "Check that the disk has room and that you may write there, or choose another --state-root."
    return UnavailableError(f"Cannot use the state in {folder}: {cause}. {remedy}", code="storage_failed")


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _is_busy(error: Exception) -> bool:
    return isinstance(error, BlockingIOError) or _code(error) == sqlite3.SQLITE_BUSY


async def _patiently(folder: Path, attempt: Callable[[], T]) -> T:
    """SQLite's own wait for a lock would block the loop."""
    deadline, failures = time.monotonic() + BUSY_SECONDS, 0
    while True:
        try:
            return attempt()
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise damaged(folder, error) from error
        except UNSTORABLE as error:
            raise unstorable(error) from error
        except (sqlite3.Error, OSError) as error:
            if not _is_busy(error) or time.monotonic() > deadline:
                raise explain(folder, error) from error
        failures += 1
        await asyncio.sleep(pause_after(failures, 0.001, 0.01))


def _connect(folder: Path) -> tuple[sqlite3.Connection, sqlite3.Connection, ExitStack]:
    make_state_folder(folder)
    opening = try_lock(folder, os.O_RDONLY)
    if opening is None:
        raise BlockingIOError
    file = folder / FILE_NAME
    try:
        with suppress(FileExistsError):
            file.touch(0o600, exist_ok=False)
        with ExitStack() as opened:
            writer, reader = (
                opened.enter_context(
                    closing(sqlite3.connect(file, timeout=0, isolation_level=None, check_same_thread=False))
                )
                for _ in range(2)
            )
            writer.executescript(_SETTINGS)
            migrate_sqlite(writer, MIGRATIONS, f"The state in {folder}")
            opened.enter_context(pinned(file, opened.pop_all()))
            return writer, reader, opened.pop_all()
    finally:
        unlock(opening)
