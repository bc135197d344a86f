"""Who is alive and who has the lease. The OS drops a file lock however its process ends."""

import fcntl
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bdk.clock import new_id

_held: set[int] = set()


def _drop_inherited() -> None:
    # A tool's forked worker must not keep its dead parent looking alive.
    while _held:
        os.close(_held.pop())


os.register_at_fork(after_in_child=_drop_inherited)


def try_lock(path: Path, flags: int, kind: int = fcntl.LOCK_EX) -> int | None:
    """A descriptor for `unlock`, or `None` if someone else has the lock."""
    descriptor = os.open(path, flags, 0o600)
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        if isinstance(error, BlockingIOError):
            return None
        raise
    _held.add(descriptor)
    return descriptor


def unlock(descriptor: int | None) -> None:
    if descriptor in _held:
        _held.remove(descriptor)
        os.close(descriptor)


@contextmanager
def pinned(database: Path, connections: ExitStack) -> Iterator[None]:
    """Repeat SQLite's "in use" locks in a form that lasts, and close `connections` at the end.

    A process loses SQLite's locks when any of its code closes the file, as a tool that reads every file of the project
    does. The next process to leave would then delete the write-ahead log from under this one.
    """
    with ExitStack() as files, connections, ExitStack() as locks:
        if sys.platform == "linux":
            # The byte ranges are part of SQLite's file format.
            for path, start, length in ((database, 0x40000002, 510), (f"{database}-shm", 128, 1)):
                _held.add(descriptor := os.open(path, os.O_RDONLY))
                files.callback(unlock, descriptor)
                take, drop = (
                    struct.pack("hhqqq", kind, 0, start, length, 0) for kind in (fcntl.F_RDLCK, fcntl.F_UNLCK)
                )
                fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, take)
                locks.callback(fcntl.fcntl, descriptor, fcntl.F_OFD_SETLK, drop)
        yield


class Locks:
    def __init__(self, state: Path) -> None:
        self._lease_file = state / "lease.lock"
        self._folder = state / "processes"
        self._name = ""
        self._alive: int | None = None
        self._lease: int | None = None

    def process(self) -> str:
        while self._alive is None:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            self.sweep()
            self._name = new_id(f"proc_{os.getpid()}")
            descriptor = try_lock(self._folder / self._name, os.O_RDWR | os.O_CREAT)
            # Another process may have swept the file away before it was locked.
            if (self._folder / self._name).exists():
                self._alive = descriptor
            else:
                unlock(descriptor)
        return self._name

    def is_alive(self, process: str) -> bool:
        """Removes the file of one that is not."""
        if not process.startswith("proc_") or "/" in process:
            return False
        try:
            descriptor = try_lock(self._folder / process, os.O_RDONLY, fcntl.LOCK_SH)
        except FileNotFoundError:
            return False
        if descriptor is None:
            return True
        with suppress(OSError):
            (self._folder / process).unlink()
        unlock(descriptor)
        return False

    def sweep(self) -> None:
        for file in self._folder.glob("proc_*"):
            self.is_alive(file.name)

    def try_lease(self) -> bool:
        if self._lease is None:
            self._lease = try_lock(self._lease_file, os.O_RDWR | os.O_CREAT)
        return self._lease is not None

    def close(self) -> None:
        if self._alive is not None:
            with suppress(OSError):
                (self._folder / self._name).unlink()
        unlock(self._alive)
        unlock(self._lease)
        self._alive = self._lease = None
