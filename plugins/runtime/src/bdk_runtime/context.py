"""The `Context` that tools, hooks and handlers get. Its parts are imported when first used."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from bdk import threads
from bdk.errors import InvalidError, UnavailableError
from bdk.schema import is_nested_beyond, plain
from bdk.sessions import OPERATOR, Caller, Session

if TYPE_CHECKING:
    from bdk.data import Artifacts, Files, KeyValue, Memory
    from bdk.timers import Reminders
    from bdk_runtime.host import AgentHost

T = TypeVar("T")

RECORDABLE = ("artifact.tagged",)
"""Other types drive the turn loop, so only it writes them."""
MAX_NESTING = 128
"""Of a call's arguments and result. Far deeper data could be logged, and would then break every view of the log."""


def loggable(value: object) -> Any:
    """An author's value as JSON data for an event."""
    if is_nested_beyond(data := plain(value), MAX_NESTING):
        raise InvalidError(f"The data is nested over {MAX_NESTING} levels deep.")
    return data


class RunContext:
    def __init__(
        self,
        host: AgentHost,
        session: Session | None,
        call_id: str | None = None,
        record: Callable[[str, dict[str, Any]], Awaitable[None]] | None = None,
        caller: Caller = OPERATOR,
    ) -> None:
        self.host = host
        self.session = session
        self.call_id = call_id
        self.cancelled = threading.Event()
        self._record = record
        self.principal = session.principal if session else caller.principal
        self._workspace_id: str | None = None
        self._process = host.store.process

    @property
    def workspace(self) -> Path:
        self._workspace_id = self.session.root_id or self.session.session_id if self.session else self.call_id
        if self._workspace_id is None:
            raise InvalidError("There is no workspace outside a session.")
        return self.host.workspaces.path(self._workspace_id)

    async def lend(self, name: str, work: Callable[[], Awaitable[T]]) -> T:
        """Run the tool or hook that gets this context. `stalls` reads `name` from this frame."""
        threads.on_late_end.set(self._tidy_soon)
        try:
            return await work()
        finally:
            self._tidy_soon()

    async def tidy(self) -> None:
        """Remove a workspace that has no session: a lone call's, or one made again by code that outlived a deletion."""
        if (used := self._workspace_id) and not (self.host.logs.active(used) or await self.host.store.session(used)):
            await self.host.workspaces.remove(used)

    def _tidy_soon(self) -> None:
        # A lone call that ends in time is tidied by its caller.
        if self._workspace_id and (self.session or self.cancelled.is_set()):
            with suppress(RuntimeError):  # The loop has closed.
                self.host.loop.call_soon_threadsafe(self.host.tidy_after, self)

    @property
    def kv(self) -> KeyValue:
        from bdk_runtime.data.kv import StoredKeyValue

        return StoredKeyValue(self)

    @property
    def files(self) -> Files:
        from bdk_runtime.data.files import StoredFiles

        return StoredFiles(self)

    @property
    def artifacts(self) -> Artifacts:
        from bdk_runtime.data.artifacts import StoredArtifacts

        return StoredArtifacts(self)

    @property
    def memory(self) -> Memory:
        from bdk_runtime.data.memory import StoredMemory

        return StoredMemory(self)

    @property
    def reminders(self) -> Reminders:
        from bdk_runtime.timers.reminders import StoredReminders

        return StoredReminders(self)

    def now(self) -> datetime:
        return self.session.as_of.astimezone(UTC) if self.session and self.session.as_of else datetime.now(UTC)

    async def record(self, event_type: str, data: dict[str, Any]) -> None:
        if event_type not in RECORDABLE and not event_type.startswith("custom."):
            raise InvalidError(f"Cannot record {event_type!r}. Start the name of your own event type with 'custom.'.")
        if self._record is None:
            raise InvalidError("Only a tool call in a session can record an event.")
        # Anything else would be stored, and the log could never be read again.
        if not (isinstance(data := loggable(data), dict) and event_type.isprintable()):
            raise InvalidError("An event needs a printable type, and data that is a JSON object, such as a dict.")
        await self._record(event_type, data)

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        if threading.get_ident() == self.host.loop_thread:
            work.close()
            raise InvalidError("ctx.wait is for plain functions. In an async one, use await.")
        return asyncio.run_coroutine_threadsafe(self._unless_fenced(work), self.host.loop).result()

    async def _unless_fenced(self, work: Coroutine[Any, Any, T]) -> T:
        """A thread cannot be cancelled, so it may outlive the name under which its replica was presumed dead."""
        if self.host.store.process != self._process:
            work.close()
            raise UnavailableError("This replica was presumed dead since the call began.", code="replica_fenced")
        return await work
