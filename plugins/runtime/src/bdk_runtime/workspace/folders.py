"""One folder per session, made on first use."""

import asyncio
import errno
import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, TypeVar

from bdk.errors import InvalidError, TooLargeError, UnavailableError
from bdk.project import Project
from bdk.sessions import MAX_ATTACHED_BYTES, MAX_WORKSPACE_FILES
from bdk.text import shorten
from bdk_runtime.state_folder import make_state_folder
from bdk_runtime.workspace.confined import MAX_DEPTH, Confined

if TYPE_CHECKING:
    from bdk_runtime.workspace.mirror import Mirror

T = TypeVar("T")

OUTPUTS = ".outputs"
MAX_NAME_BYTES = 255
_BAD_PATH = (errno.EACCES, errno.EINVAL, errno.ELOOP, errno.ENAMETOOLONG, errno.ENOTDIR)


class Workspaces:
    def __init__(self, state_dir: Path, project: Project, mirror: "Mirror | None" = None) -> None:
        self._mirror = mirror
        self._state = state_dir
        self._seed = project.folder / "sandbox" / "workspace"

    def path(self, session_id: str) -> Path:
        folder = self._folder(session_id)
        if not folder.is_dir():
            try:
                self._make(folder)
            except OSError as error:
                if not folder.is_dir():  # Otherwise another thread or process got there first.
                    raise UnavailableError(f"Cannot make the workspace {folder}: {error}.") from error
        return folder

    def synced(self, session_id: str) -> AbstractAsyncContextManager[None]:
        """With a shared store: fetch the session's files before the block, and store them after it."""
        return self._mirror.synced(self._folder(session_id)) if self._mirror else nullcontext()

    async def add(self, session_id: str, files: Mapping[str, str | bytes]) -> None:
        if files:
            async with self.synced(session_id):
                await asyncio.to_thread(lambda: self._write(session_id, check_files(files)))

    async def spill(self, session_id: str, text: str) -> str:
        """Keep a large tool output. Returns its path in the workspace."""
        content = text.encode(errors="replace")
        # Named by its content, so that a repeated call's result is the same, as `max_repeated_calls` needs.
        path = f"{OUTPUTS}/{hashlib.sha256(content).hexdigest()[:16]}.txt"
        async with self.synced(session_id):
            await asyncio.to_thread(self._write, session_id, {path: content})
        return path

    async def remove(self, session_id: str) -> None:
        folder = self._folder(session_id)
        if folder.exists():
            await asyncio.to_thread(remove_tree, folder)
        if self._mirror:
            await self._mirror.forget(folder)

    def _folder(self, session_id: str) -> Path:
        if not re.fullmatch(r"\w[\w.:-]{0,199}", session_id, re.ASCII):
            raise InvalidError(f"{shorten(session_id)!r} is not a session id.")
        return self._state / "workspaces" / session_id

    def _make(self, folder: Path) -> None:
        make_state_folder(self._state)
        folder.parent.mkdir(mode=0o700, exist_ok=True)
        draft = folder.with_name(f".{os.urandom(8).hex()}")
        try:
            draft.mkdir()
            if self._seed.is_dir():
                _side_by_side(_sync, list(_copy_tree(self._seed, draft)))
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        _sync(folder.parent)

    def _write(self, session_id: str, files: Mapping[str, bytes]) -> None:
        workspace = Confined(self.path(session_id))

        def write(path: str) -> None:
            try:
                workspace.write(path, files[path])
            except OSError as error:
                failure = InvalidError if error.errno in _BAD_PATH else UnavailableError
                raise failure(f"Cannot write {shorten(path)!r} in the workspace: {error.strerror}.") from error

        _side_by_side(write, files)


def check_files(files: Mapping[str, str | bytes]) -> dict[str, bytes]:
    if len(files) > MAX_WORKSPACE_FILES:
        raise TooLargeError(f"workspaceFiles has {len(files):,} files; the limit is {MAX_WORKSPACE_FILES:,}.")
    checked: dict[str, bytes] = {}
    folders: set[str] = set()
    size = 0
    for name, given in files.items():
        try:
            path, content = check_path(name), given.encode() if isinstance(given, str) else given
        except UnicodeError:
            raise InvalidError(f"The workspace file {shorten(name)!r} is not valid Unicode.") from None
        if (size := size + len(content)) > MAX_ATTACHED_BYTES:
            raise TooLargeError(f"workspaceFiles holds more than the limit of {MAX_ATTACHED_BYTES // 2**20} MiB.")
        if str(path) in checked:
            raise InvalidError(f"workspaceFiles names {shorten(str(path))!r} twice.")
        checked[str(path)] = content
        folders.update(map(str, path.parents))
    if both := folders.intersection(checked):
        raise InvalidError(f"workspaceFiles uses {shorten(min(both))!r} as both a file and a folder.")
    return checked


def check_path(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    if path.is_absolute() or not path.parts or ".." in path.parts or "\0" in name or name.endswith("/"):
        raise InvalidError(f"{shorten(name)!r} is not a relative path to a file, such as notes/todo.md.")
    if len(path.parts) > MAX_DEPTH or any(len(part.encode()) > MAX_NAME_BYTES for part in path.parts):
        raise InvalidError(f"{shorten(name)!r} has more than {MAX_DEPTH} parts, or one over {MAX_NAME_BYTES} bytes.")
    return path


def _side_by_side(flush: Callable[[T], None], items: Iterable[T]) -> None:
    """A file system commits together the flushes that wait together."""
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(flush, items))


def _copy_tree(source: Path, target: Path) -> Iterator[Path]:
    """Yields what is to be flushed.

    Links stay links, so nothing from outside the seed comes along. Copies are writable even if the seed is not.
    """
    for entry in source.iterdir():
        copy = target / entry.name
        if entry.is_symlink():
            copy.symlink_to(entry.readlink())
        elif entry.is_dir():
            copy.mkdir()
            yield from _copy_tree(entry, copy)
        elif entry.is_file():
            shutil.copyfile(entry, copy)
            copy.chmod(entry.stat().st_mode & 0o777 | 0o600)
            yield copy
    yield target


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove_tree(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):
        # A shell can leave folders that are read-only, or nested deeper than Python recurses.
        import subprocess

        subprocess.run(["chmod", "-R", "u+rwx", folder], capture_output=True)
        removal = subprocess.run(["rm", "-rf", folder], capture_output=True, text=True, errors="replace")
        if removal.returncode:
            raise UnavailableError(f"Cannot remove {folder}: {shorten(removal.stderr)}") from None
