"""What tools keep: values, files, artifacts and memory. All of it is in the agent's store.

An eval or a dry run reads live data, but its changes are its own and are deleted with its session.
"""

from collections.abc import Callable
from typing import Any, Protocol

from attrs import frozen

from bdk.target import Artifact


@frozen
class Entry:
    key: str
    value: Any
    version: int


@frozen
class FileInfo:
    path: str
    size: int
    updated_at: str


@frozen
class Note:
    id: str
    text: str
    updated_at: str


class KeyValue(Protocol):
    """JSON values that all of the agent's sessions share. `ttl` is in seconds."""

    async def get(self, key: str, default: Any = None) -> Any: ...

    async def entry(self, key: str) -> Entry | None:
        """The value with its version, for `expect`."""

    async def set(self, key: str, value: Any, *, ttl: float | None = None, expect: int | None = None) -> bool:
        """With `expect`, only if that is the key's version, or 0 and there is no such key. Returns whether it did."""

    async def update(
        self, key: str, change: Callable[[Any], Any], *, default: Any = None, ttl: float | None = None
    ) -> Any:
        """Set the key to `change(value)` atomically, and return that. `change` may be called more than once."""

    async def delete(self, key: str, *, expect: int | None = None) -> bool:
        """Returns `False` if `expect` did not hold."""

    async def list(self, prefix: str = "", *, limit: int = 1000, after: str | None = None) -> list[Entry]:
        """In key order, starting past the key `after`."""


class Files(Protocol):
    """Files that all of the agent's sessions share. The model's file tools do not see them."""

    async def write(self, path: str, content: str | bytes) -> None: ...

    async def read(self, path: str) -> bytes | None: ...

    async def read_text(self, path: str) -> str | None: ...

    async def delete(self, path: str) -> None: ...

    async def list(self, prefix: str = "", *, limit: int = 1000, after: str | None = None) -> list[FileInfo]: ...


class Artifacts(Protocol):
    """Results that people should find without reading a transcript. They belong to the session's owner."""

    async def tag(
        self,
        kind: str,
        title: str,
        *,
        data: Any = None,
        content: str | bytes | None = None,
        media_type: str | None = None,
        key: str | None = None,
    ) -> Artifact:
        """Tagging the same `kind` and `key` again in a session replaces the artifact.

        Without `content`, its content is `data` as JSON.
        """

    async def read(self, artifact_id: str) -> tuple[str, bytes]:
        """The media type and the bytes."""

    async def list(self, *, kind: str | None = None, limit: int = 100) -> list[Artifact]:
        """This session's or, outside any, the caller's. Newest first."""


class Memory(Protocol):
    """Notes that outlast a session. They belong to its owner or, if several people take part, to its conversation."""

    async def save(self, text: str, *, replaces: str | None = None) -> Note: ...

    async def search(self, query: str, *, limit: int = 10) -> list[Note]:
        """Notes with any of the query's words, best first."""

    async def forget(self, note_id: str) -> bool:
        """Returns whether there was such a note."""

    async def list(self, *, limit: int = 100) -> list[Note]:
        """Newest first."""
