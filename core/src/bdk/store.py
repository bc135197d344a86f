"""The store: the event log, and beside it records, queues, blobs and search. One store serves one agent.

All changes go through `Store.write`, so any set of them can be made atomically. Times are Unix seconds.
What is written with a `session_id` is deleted with that session.
"""

import asyncio
from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

from attrs import frozen

from bdk.errors import ConflictError
from bdk.events import Event
from bdk.sessions import Session

ABSENT = 0
"""The version of a record that does not exist."""


class StaleWriteError(ConflictError):
    """A write expected a version that is no longer the stored one."""

    default_code = "stale_write"


@frozen
class StoredSession:
    session: Session
    version: int
    next_index: int
    holder: str | None = None
    """The process that is running its turn."""
    recoveries: int = 0
    """How often its turn was taken over without getting any further."""


@frozen
class Record:
    key: str
    value: Any
    version: int


@frozen
class QueueItem:
    id: int
    lane: str
    value: Any
    due: float
    attempts: int
    error: str | None


@frozen
class QueueStats:
    waiting: int
    parked: int


@frozen
class SaveSession:
    """Append events. The stored version must be the one before `stored.version`."""

    stored: StoredSession
    events: Sequence[Event]


@frozen
class DeleteSession:
    """Also deletes its subagents' sessions."""

    session_id: str
    version: int


@frozen
class Put:
    """Set a record to a JSON value. With `expect`, only if that is its version."""

    namespace: str
    key: str
    value: Any
    expect: int | None = None
    expires: float | None = None
    session_id: str | None = None
    text: str | None = None
    """What `Store.search` matches."""
    blob: bytes | None = None
    """Bytes kept beside the value, read only by `Store.blob`."""


@frozen
class Delete:
    namespace: str
    key: str
    expect: int | None = None


@frozen
class Enqueue:
    """Items of one lane come out in order."""

    queue: str
    lane: str
    value: Any
    due: float = 0
    session_id: str | None = None


@frozen
class Dequeue:
    item_id: int


@frozen
class Postpone:
    """Count a failed attempt. With no `due` the item is parked: it is kept, and no longer holds up its lane."""

    item_id: int
    due: float | None
    error: str | None = None


Change = SaveSession | DeleteSession | Put | Delete | Enqueue | Dequeue | Postpone


class Store(Protocol):
    @property
    def process(self) -> str:
        """This process's name as a holder of sessions."""

    def write(self, *changes: Change) -> asyncio.Future[None]:
        """Make all the changes or none, durably, in the order of calls. Cancelling the future withdraws nothing.

        Fails with `StaleWriteError`, or `UnavailableError` if the storage does.
        """

    async def session(self, session_id: str) -> StoredSession | None: ...

    async def sessions(
        self,
        *,
        limit: int,
        principal: str | None = None,
        before: tuple[str, str] | None = None,
        search: str | None = None,
    ) -> list[StoredSession]:
        """Top sessions in descending order of `(updated_at, session_id)`, starting below `before`."""

    async def held_sessions(self) -> list[StoredSession]:
        """Those with a turn queued or running."""

    async def events(self, session_id: str, start_index: int = 0) -> list[Event]:
        """One page of bounded size, which is empty only at the end of the log."""

    async def get(self, namespace: str, key: str) -> Record | None: ...

    async def records(
        self, namespace: str, prefix: str = "", *, limit: int = 1000, after: str | None = None, reverse: bool = False
    ) -> list[Record]:
        """In key order, starting past the key `after`."""

    async def blob(self, namespace: str, key: str) -> bytes | None: ...

    async def search(self, namespace: str, query: str, *, limit: int = 10) -> list[Record]:
        """Records whose text has any of the query's words, best first. The query has no operators."""

    async def heads(self, queue: str, *, limit: int = 100) -> list[QueueItem]:
        """The first unparked item of each lane, soonest due first."""

    async def lane(self, queue: str, lane: str, *, limit: int = 100) -> list[QueueItem]:
        """A lane's unparked items in order."""

    async def parked(self, queue: str, *, limit: int = 100) -> list[QueueItem]: ...

    async def queue_stats(self, queue: str) -> QueueStats: ...

    async def enqueued(self, queue: str, timeout: float) -> None:
        """Wait until this process has added to the queue since the last such wait, or for `timeout` seconds."""

    async def is_alive(self, process: str) -> bool: ...

    async def try_lease(self) -> bool:
        """Become the one server that runs recovery, channels and timers, until the store closes."""

    async def tidy(self) -> None:
        """Remove expired records."""


class Observer(Protocol):
    def session_changed(self, session_id: str) -> None:
        """Another process has written to the session."""

    async def presumed_dead(self) -> None:
        """The store refuses this process's writes, and its sessions and lease are others' now. Drop all such work.

        Afterwards the store takes writes again, under a new `Store.process`.
        """


@runtime_checkable
class SharedStore(Store, Protocol):
    """A store that processes on several machines use. Workspaces are kept in it too."""

    def observe(self, observer: Observer) -> None: ...
