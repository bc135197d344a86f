"""What a tool, hook or handler can reach while it runs."""

from __future__ import annotations

import threading
from collections.abc import Coroutine
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

if TYPE_CHECKING:
    from bdk.data import Artifacts, Files, KeyValue, Memory
    from bdk.host import Host
    from bdk.sessions import Session
    from bdk.timers import Reminders

T = TypeVar("T")


class Context(Protocol):
    @property
    def host(self) -> Host: ...

    @property
    def session(self) -> Session | None:
        """`None` outside any session, as in `bdk call` without `--session`."""

    @property
    def principal(self) -> str:
        """Whose session this is or, outside any, who called the tool."""

    @property
    def call_id(self) -> str | None:
        """The tool call's id. It is stable across restarts, so with the session's id it suits an idempotency key."""

    @property
    def cancelled(self) -> threading.Event:
        """Set when the call is stopped or times out. A plain function cannot be interrupted, so it should look."""

    @property
    def workspace(self) -> Path:
        """The session's own folder, made on first use."""

    @property
    def kv(self) -> KeyValue: ...

    @property
    def files(self) -> Files: ...

    @property
    def artifacts(self) -> Artifacts: ...

    @property
    def memory(self) -> Memory: ...

    @property
    def reminders(self) -> Reminders: ...

    def now(self) -> datetime:
        """The time in UTC, or the session's `as_of`."""

    async def record(self, event_type: str, data: dict[str, Any]) -> None:
        """Add an event, whose type starts with `custom.`, to the session's log. Only a running tool call can."""

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        """Run one of the async methods from a plain function."""
