"""The one writer of a session's log."""

import asyncio
from bisect import bisect_left
from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from typing import Any, Protocol

import msgspec

from bdk.clock import timestamp
from bdk.events import DELTAS, TURN_ENDS, Event
from bdk.host import OUTBOX, Overrides
from bdk.store import Change, Enqueue, SaveSession, Store, StoredSession
from bdk_runtime.sessions.checkpoints import checkpoint
from bdk_runtime.sessions.meter import Meter
from bdk_runtime.sessions.state import SessionState

INDEX_RESERVE = 1000
"""Deltas are shown before they are stored, but only this far ahead. Whoever takes over skips as many indexes."""
TAIL_EVENTS = 64
"""How many stored events stay in memory for readers. One who is further behind reads from the store."""

_FOR_CHANNELS = TURN_ENDS | {"approval.requested", "approval.resolved"}
_PROGRESS = TURN_ENDS | {"step.completed", "action.result"}
_index = attrgetter("index")


class Audience(Protocol):
    def published(self, log: "SessionLog", events: Sequence[Event]) -> None: ...

    def broke(self, log: "SessionLog", error: BaseException) -> None:
        """A write failed, so what the log holds in memory is no longer what is stored."""


class SessionLog:
    """Events take effect on `state` at once. Those of one pass of the event loop are stored together, then shown."""

    def __init__(self, store: Store, audience: Audience, stored: StoredSession, state: SessionState) -> None:
        self.session = stored.session
        self.id = stored.session.session_id
        self.state = state
        self.version = stored.version
        self.recoveries = stored.recoveries
        self.next_index = stored.next_index + (INDEX_RESERVE if stored.session.status == "running" else 0)
        self.children: dict[str, SessionLog] = {}
        """The logs of the subagents at work, by call."""
        self.meter = Meter()
        self.overrides: Overrides | None = None
        self.failure: BaseException | None = None
        self._store = store
        self._audience = audience
        self._loop = asyncio.get_running_loop()
        self._stored_until = self._shown_until = self._tail_from = self.next_index
        self._tail: list[Event] = []
        self._unsaved: list[Event] = []
        self._changes: list[Change] = []
        self._is_save_due = self._is_saving = self._is_carried = False
        self._carried: list[SessionLog] = []
        self._waiters: list[tuple[int, asyncio.Future[None]]] = []

    @property
    def is_active(self) -> bool:
        """Whether memory is ahead of the store, or about to be."""
        return self.state.has_work or self._stored_until < self.next_index

    def append(self, kind: str, data: dict[str, Any], turn_id: str | None = None) -> Event:
        if self.failure:
            raise self.failure
        event = Event(type=kind, index=self.next_index, session_id=self.id, turn_id=turn_id, at=timestamp(), data=data)
        self.state.apply(event)
        self.next_index += 1
        self._tail.append(event)
        self._unsaved.append(event)
        if kind in DELTAS and self._shown_until == event.index < self._stored_until + INDEX_RESERVE:
            self._show(self.next_index)
        else:
            self.save_soon()
        if kind in _PROGRESS:
            self.recoveries = 0
        if kind in _FOR_CHANNELS:
            self._tell_channel(event)
        return event

    def include(self, *changes: Change) -> None:
        """Store these in one transaction with the events of this pass."""
        self._changes += changes

    def carry(self, child: "SessionLog") -> None:
        """Store the last events of a subagent's log with this one's next, so that neither ends without the other."""
        if child._unsaved and not child.failure:
            child._is_carried = True
            self._carried += [child, *child._carried]

    def save_soon(self) -> None:
        if not self._is_save_due:
            self._is_save_due = True
            self._loop.call_soon(self._save)

    async def stored(self) -> None:
        """Wait until every event so far is durable."""
        if self.failure:
            raise self.failure
        if self._stored_until < self.next_index:
            waiter = self._loop.create_future()
            self._waiters.append((self.next_index, waiter))
            if self._unsaved:
                self.save_soon()
            await waiter

    def recent(self, start_index: int) -> list[Event] | None:
        """The events that clients may see from `start_index` on, or `None` if some have left memory."""
        return self._between(start_index, self._shown_until) if start_index >= self._tail_from else None

    def _between(self, start: int, end: int) -> list[Event]:
        return self._tail[bisect_left(self._tail, start, key=_index) : bisect_left(self._tail, end, key=_index)]

    def _tell_channel(self, event: Event) -> None:
        if self.session.replies and not self.session.dry_run and self.session.purpose is None:
            session = self.state.describe(self.session, event.at)
            letter = {
                "channel": session.channel,
                "conversation": session.conversation,
                "attributes": session.attributes,
                "event": msgspec.to_builtins(event),
            }
            self.include(Enqueue(OUTBOX, self.id, letter, session_id=self.id))

    def _save(self) -> None:
        # One write at a time. If another process beat the first, a second would expect just the version that it made.
        if self._is_saving or self._is_carried or not self._is_save_due:
            return
        self._is_save_due = False
        if self.failure or not self._unsaved:
            return
        logs, self._carried = [self, *self._carried], []
        try:
            write = self._store.write(*(change for log in logs for change in log._take_unsaved()))
        except Exception as error:
            self.abandon(error)
        else:
            self._is_saving = True
            for log in logs:
                write.add_done_callback(partial(log._saved, log.next_index))

    def _take_unsaved(self) -> list[Change]:
        events, changes = self._unsaved, self._changes
        self._unsaved, self._changes = [], []
        self.version += 1
        self.session = self.state.describe(self.session, events[-1].at)
        if self.state.is_checkpoint_due and self.state.status == "waiting":
            self.state.is_checkpoint_due = False
            changes.append(checkpoint(self.id, self.state, self.next_index))
        # A subagent's turn is part of its parent's, and is recovered with that.
        holder = self._store.process if self.session.running and not self.session.root_id else None
        stored = StoredSession(self.session, self.version, self.next_index, holder, self.recoveries)
        return [SaveSession(stored, events), *changes]

    def _saved(self, until: int, write: asyncio.Future[None]) -> None:
        if error := write.exception():
            self.abandon(error)
        if self.failure:
            return
        self._stored_until, self._is_saving = until, False
        waiters, self._waiters = self._waiters, []
        for index, waiter in waiters:
            if index > until:
                self._waiters.append((index, waiter))
            elif not waiter.done():
                waiter.set_result(None)
        self._show(max(until, self._shown_until))
        if (surplus := bisect_left(self._tail, until, key=_index) - TAIL_EVENTS) > 0:
            del self._tail[:surplus]
            self._tail_from = self._tail[0].index
        self._save()

    def _show(self, until: int) -> None:
        events = self._between(self._shown_until, until)
        self._shown_until = until
        self._audience.published(self, events)

    def abandon(self, error: BaseException) -> None:
        """Write no more: what is stored is all that counts."""
        if self.failure:
            return
        self.failure = error
        self._audience.broke(self, error)
        for _, waiter in self._waiters:
            if not waiter.done():
                waiter.set_exception(error)
