"""File access that cannot leave a folder.

Paths are walked one open descriptor at a time and the OS is never asked to follow a link, so a shell that swaps a
folder for a link meanwhile gains nothing.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import BinaryIO

MOUNT_POINT = "/workspace"
"""Where the sandboxed shell sees the folder."""
MAX_DEPTH = 64
MAX_LINKS = 40
FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Confined:
    """Every failure is an `OSError` whose `strerror` can be shown."""

    def __init__(self, root: Path) -> None:
        self._root = root

    @contextmanager
    def locate(self, path: str, *, follow: bool = True, make_parents: bool = False) -> Iterator[tuple[int, str]]:
        """The open folder that holds `path`, and its name there. Without `follow`, a final link is itself meant."""
        ahead = list(reversed(self.parts(path)))
        folders = [os.open(self._root, FOLDER_FLAGS)]
        name, links = ".", 0
        try:
            while ahead:
                part = ahead.pop()
                if part == "..":
                    _leave(folders, len(folders) - 1)
                elif (ahead or follow) and (target := _link_target(part, folders[-1])):
                    if (links := links + 1) > MAX_LINKS:
                        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
                    ahead += self.parts(target)[::-1]
                    if target.startswith("/"):
                        _leave(folders, 1)
                elif ahead:
                    _enter(folders, part, make_parents)
                else:
                    name = part
            yield folders[-1], name
        finally:
            for folder in folders:
                os.close(folder)

    def parts(self, path: str) -> tuple[str, ...]:
        if "\0" in path:
            raise OSError(errno.EINVAL, "A path cannot hold a null character")
        pure = PurePosixPath(path)
        if not pure.is_absolute():
            return pure.parts
        for base in (self._root, self._root.resolve(), MOUNT_POINT):
            if pure.is_relative_to(base):
                return pure.relative_to(base).parts
        raise _outside()

    def open(self, path: str) -> BinaryIO:
        with self.locate(path) as (folder, name):
            return open_file(folder, name)

    def write(self, path: str, content: bytes) -> None:
        """Durably, and all at once. A file that was there keeps its permissions."""
        with self.locate(path, make_parents=True) as (folder, name):
            mode = None
            with suppress(FileNotFoundError):
                mode = _require_file(os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode)
            draft = f".bdk-{os.urandom(8).hex()}"
            try:
                with os.fdopen(
                    os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=folder), "wb"
                ) as file:
                    file.write(content)
                    file.flush()
                    if mode is not None:
                        os.fchmod(file.fileno(), mode & 0o777)
                    os.fsync(file.fileno())
                os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
            except BaseException:
                with suppress(OSError):
                    os.unlink(draft, dir_fd=folder)
                raise
            os.fsync(folder)


def open_file(folder: int, name: str) -> BinaryIO:
    """A regular file, for reading. Opening a FIFO does not wait."""
    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        _require_file(os.fstat(descriptor).st_mode)
    except OSError:
        os.close(descriptor)
        raise
    return os.fdopen(descriptor, "rb")


def _require_file(mode: int) -> int:
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "Is a folder" if stat.S_ISDIR(mode) else "Not a regular file")
    return mode


def _link_target(name: str, folder: int) -> str | None:
    try:
        return os.readlink(name, dir_fd=folder)
    except OSError:
        return None


def _enter(folders: list[int], name: str, make: bool) -> None:
    if len(folders) > MAX_DEPTH:
        raise OSError(errno.ENAMETOOLONG, f"More than {MAX_DEPTH} folders deep")
    if make:
        with suppress(FileExistsError):
            os.mkdir(name, dir_fd=folders[-1])
            os.fsync(folders[-1])
    folders.append(os.open(name, FOLDER_FLAGS, dir_fd=folders[-1]))


def _leave(folders: list[int], depth: int) -> None:
    if depth < 1:
        raise _outside()
    while len(folders) > depth:
        os.close(folders.pop())


def _outside() -> OSError:
    return OSError(errno.EACCES, "Outside the workspace")
