"""Keeps workspaces in the store, so that a session's files follow it from machine to machine."""

import asyncio
import hashlib
import logging
import os
import stat
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote_from_bytes, unquote_to_bytes
from weakref import WeakValueDictionary

import msgspec

from bdk.errors import UnavailableError
from bdk.store import Change, Delete, Put, Store
from bdk_runtime.state_folder import make_state_folder
from bdk_runtime.workspace.folders import remove_tree

FILES, STAMPS = "workspace.files", "workspace.stamps"
MAX_FILE_BYTES = 256 * 2**20
BATCH_BYTES, BATCH_FILES = 8 * 2**20, 500

log = logging.getLogger("bdk.runtime")


class Manifest(msgspec.Struct):
    """What a folder held when it last agreed with the store. Paths are percent-encoded."""

    stamp: int = 0
    entries: dict[str, tuple[str, list[int]]] = {}
    """Each path's digest, and the signature by which a change shows without reading it."""


class Mirror:
    def __init__(self, store: Store, state_dir: Path) -> None:
        self._store = store
        self._state = state_dir
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def synced(self, folder: Path) -> AsyncIterator[None]:
        """The folder, which is named after its session, is current in the block and stored after it."""
        await self.pull(folder)
        yield
        await self.push(folder)

    async def pull(self, folder: Path) -> None:
        if not (stamp := await self._store.get(STAMPS, folder.name)):
            # Stored once and now gone: the session was deleted, and a new one has its id.
            if manifest_path(folder).exists() and not await self._store.get(STAMPS, folder.name):
                await asyncio.to_thread(remove_tree, folder)
                manifest_path(folder).unlink(missing_ok=True)
            return
        async with self._exclusive(folder) as manifest:
            if manifest.stamp == stamp.version:
                return
            make_state_folder(self._state)
            folder.parent.mkdir(mode=0o700, exist_ok=True)
            folder.mkdir(exist_ok=True)
            stored: dict[str, Any] = {}
            after = None
            while page := await self._store.records(FILES, f"{folder.name}/", after=after):
                stored |= {record.value["path"]: record.value for record in page}
                after = page[-1].key
            for path in sorted(manifest.entries.keys() - stored.keys(), reverse=True):
                await asyncio.to_thread(_clear, folder, path)
                del manifest.entries[path]
            for path, entry in sorted(stored.items()):
                if path not in manifest.entries or manifest.entries[path][0] != entry["digest"]:
                    content = await self._store.blob(FILES, _key(folder, path)) or b""
                    manifest.entries[path] = entry["digest"], await asyncio.to_thread(_restore, folder, entry, content)
            manifest.stamp = stamp.version
            _keep(folder, manifest)

    async def push(self, folder: Path) -> None:
        if not folder.is_dir():
            return
        async with self._exclusive(folder) as manifest:
            batches, is_changed = changes(folder, manifest), False
            while batch := await asyncio.to_thread(next, batches, None):
                await self._store.write(*batch)
                is_changed = True
            if is_changed:
                _keep(folder, manifest)

    async def forget(self, folder: Path) -> None:
        """Deleting a session takes its files along, but those sent for a session that never began would stay."""
        manifest_path(folder).unlink(missing_ok=True)
        while page := await self._store.records(FILES, f"{folder.name}/"):
            await self._store.write(Delete(STAMPS, folder.name), *(Delete(FILES, record.key) for record in page))

    @asynccontextmanager
    async def _exclusive(self, folder: Path) -> AsyncIterator[Manifest]:
        async with self._locks.setdefault(folder.name, asyncio.Lock()):
            try:
                is_known = folder.is_dir() and manifest_path(folder).exists()
                yield msgspec.json.decode(manifest_path(folder).read_bytes(), type=Manifest) if is_known else Manifest()
            except OSError as error:
                raise UnavailableError(f"Cannot keep the workspace {folder} in step: {error}.") from error


def manifest_path(folder: Path) -> Path:
    return folder.parent.with_name("manifests") / f"{folder.name}.json"


def changes(folder: Path, manifest: Manifest) -> Iterator[list[Change]]:
    """Batches of writes that make the store agree with the folder. Updates `manifest` as it goes."""
    stamp = Put(STAMPS, folder.name, None, session_id=folder.name)
    batch: list[Change] = []
    size, gone = 0, set(manifest.entries)
    for path, parent, name, status in _walk(folder):
        gone.discard(path)
        known, signature = manifest.entries.get(path), _signature(status)
        if known and known[1] == signature:
            continue
        if status.st_size > MAX_FILE_BYTES:
            log.warning("%s/%s stays on this machine: it is over %d MiB.", folder, path, MAX_FILE_BYTES >> 20)
            continue
        content = _read(parent, name, status)
        digest = f"{status.st_mode:o}:{hashlib.sha256(content).hexdigest()}"
        manifest.entries[path] = digest, signature
        if not known or known[0] != digest:
            entry = {"path": path, "mode": status.st_mode, "digest": digest}
            batch.append(Put(FILES, _key(folder, path), entry, session_id=folder.name, blob=content))
            size += len(content)
        if size >= BATCH_BYTES or len(batch) >= BATCH_FILES:
            yield [*batch, stamp]
            batch, size = [], 0
    for path in gone:
        del manifest.entries[path]
        batch.append(Delete(FILES, _key(folder, path)))
    if batch:
        yield [*batch, stamp]


def _walk(folder: Path) -> Iterator[tuple[str, int, str, os.stat_result]]:
    """By descriptor, so that a link that a running shell swaps in leads nowhere else."""
    for root, folders, files, parent in os.fwalk(folder):
        for name in (*folders, *files):
            with suppress(FileNotFoundError):
                status = os.stat(name, dir_fd=parent, follow_symlinks=False)
                if stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
                    yield quote_from_bytes(bytes(Path(root, name).relative_to(folder))), parent, name, status


def _read(parent: int, name: str, status: os.stat_result) -> bytes:
    if stat.S_ISDIR(status.st_mode):
        return b""
    if stat.S_ISLNK(status.st_mode):
        return os.fsencode(os.readlink(name, dir_fd=parent))
    with os.fdopen(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent), "rb") as file:
        return file.read()


def _restore(folder: Path, entry: dict[str, Any], content: bytes) -> list[int]:
    target, mode = _inside(folder, entry["path"]), entry["mode"]
    if target is None:
        raise NotADirectoryError(f"{entry['path']} lies behind a link")
    if not stat.S_ISDIR(mode) or target.is_symlink() or not target.is_dir():
        _clear(folder, entry["path"])
    target.parent.mkdir(parents=True, exist_ok=True)
    if stat.S_ISLNK(mode):
        target.symlink_to(os.fsdecode(content))
    elif stat.S_ISDIR(mode):
        target.mkdir(exist_ok=True)
    else:
        with target.open("xb") as file:
            file.write(content)
            os.fchmod(file.fileno(), mode & 0o777)
    return _signature(target.lstat())


def _clear(folder: Path, path: str) -> None:
    if target := _inside(folder, path):
        if target.is_dir() and not target.is_symlink():
            remove_tree(target)
        elif os.path.lexists(target):
            target.unlink()


def _inside(folder: Path, path: str) -> Path | None:
    target = folder.resolve() / os.fsdecode(unquote_to_bytes(path))
    return target if target.parent.resolve() == target.parent else None


def _signature(status: os.stat_result) -> list[int]:
    if stat.S_ISDIR(status.st_mode):
        return [status.st_mode]
    return [status.st_mode, status.st_size, status.st_ino, status.st_ctime_ns]


def _key(folder: Path, path: str) -> str:
    """A path may be longer than a key can be."""
    return f"{folder.name}/{hashlib.sha256(path.encode()).hexdigest()}"


def _keep(folder: Path, manifest: Manifest) -> None:
    draft = manifest_path(folder).with_suffix(".draft")
    draft.parent.mkdir(mode=0o700, exist_ok=True)
    draft.write_bytes(msgspec.json.encode(manifest))
    draft.replace(manifest_path(folder))
