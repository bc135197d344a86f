"""Consistent copies of SQLite state, which may be in use."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from bdk.errors import ConflictError, InvalidError, NotFoundError, UnavailableError
from bdk.text import shorten
from bdk_runtime.migrations import migrate_sqlite
from bdk_runtime.sqlite.database import FILE_NAME, damaged, explain
from bdk_runtime.sqlite.schema import MIGRATIONS

_OF_THE_MOMENT = {FILE_NAME, f"{FILE_NAME}-wal", f"{FILE_NAME}-shm", "lease.lock", "processes"}


def state_folders(source: Path) -> list[Path]:
    """`source` is one agent's state, a project that has some, or a state root with a folder for each agent."""
    for folder in (source, source / ".bdk"):
        if (folder / FILE_NAME).is_file():
            return [folder]
    if found := sorted(file.parent for file in source.glob(f"*/{FILE_NAME}")):
        return found
    raise NotFoundError(f"There is no state in {source}. Name a project's .bdk folder, or a --state-root.")


def _copy_database(folder: Path, target: Path) -> None:
    target.touch(0o600)
    with closing(sqlite3.connect(folder / FILE_NAME, timeout=30)) as live, closing(sqlite3.connect(target)) as copy:
        live.backup(copy)
        # Pages are copied as they are, so damage would otherwise come to light only at a restore.
        if (verdict := copy.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise damaged(folder, shorten(verdict))


@contextmanager
def snapshot(folder: Path) -> Iterator[sqlite3.Connection]:
    """A private copy of the database, in today's format."""
    try:
        with tempfile.TemporaryDirectory(prefix=".copy-", dir=folder) as scratch:
            _copy_database(folder, Path(scratch, FILE_NAME))
            with closing(sqlite3.connect(Path(scratch, FILE_NAME), isolation_level=None)) as copy:
                migrate_sqlite(copy, MIGRATIONS, f"The state in {folder}")
                yield copy
    except sqlite3.Error as error:
        raise explain(folder, error) from error


def check_backup(source: Path, target: Path) -> list[Path]:
    folders = state_folders(source)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise ConflictError(f"{target} is not empty. Name a new folder for the backup.")
    if any(target.resolve().is_relative_to(folder.resolve()) for folder in folders):
        raise InvalidError(f"{target} is inside the state that is to be copied. Name a folder outside it.")
    return folders


def back_up(source: Path, target: Path) -> list[Path]:
    """`target` appears only once it is complete. Returns the state folders in it."""
    folders = check_backup(source, target)
    names = [Path() if folder in (source, source / ".bdk") else Path(folder.name) for folder in folders]
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".backup-", dir=target.parent) as scratch:
            draft = Path(scratch, "state")
            for folder, name in zip(folders, names, strict=True):
                (draft / name).mkdir(mode=0o700, parents=True, exist_ok=True)
                # The database first: files that it speaks of then exist in the copy.
                _copy_database(folder, draft / name / FILE_NAME)
                for entry in folder.iterdir():
                    if entry.name not in _OF_THE_MOMENT:
                        _copy(entry, draft / name / entry.name)
            draft.chmod(0o700)
            os.sync()
            draft.replace(target)
    except (OSError, sqlite3.Error) as error:
        if isinstance(error, OSError) or error.sqlite_errorcode == sqlite3.SQLITE_FULL:
            raise UnavailableError(f"Cannot back up to {target}: {error}.", code="storage_failed") from error
        raise explain(source, error) from error
    return [target / name for name in names]


def _copy(source: Path, target: Path) -> None:
    """Links stay links, pipes and sockets are left out, and so is a file that a running tool has just removed."""
    try:
        if source.is_symlink() or source.is_file():
            shutil.copy2(source, target, follow_symlinks=False)
        elif source.is_dir():
            target.mkdir()
            for entry in source.iterdir():
                _copy(entry, target / entry.name)
    except FileNotFoundError:
        pass
