"""One session as a command drives it: send, watch the turn, settle approvals."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import Protocol

from attrs import evolve, frozen

from bdk.errors import ConflictError, NotFoundError
from bdk.events import TURN_ENDS, Event
from bdk.sessions import Approval, Receipt, Send, Session
from bdk.target import Target


class Watcher(Protocol):
    def show(self, events: Sequence[Event]) -> None: ...

    def rest(self) -> None:
        """No more events come for now: leave the terminal or the file in order."""


@frozen
class Decision:
    approved: bool
    reason: str | None = None


Approver = Callable[[Approval], Awaitable[Decision | None]]
"""Asks a person. `None` leaves the turn parked."""


class Conversation:
    def __init__(self, target: Target, watchers: Sequence[Watcher] = (), approver: Approver | None = None) -> None:
        self.target = target
        self.session_id: str | None = None
        self.token: str | None = None
        self.receipt: Receipt | None = None
        self.events: list[Event] = []
        """Those followed so far."""
        self.approvals: list[Approval] = []
        """What the turn was left waiting for."""
        self._watchers = watchers
        self.approver = approver
        self._next_index: int | None = None
        self._sending = asyncio.Lock()

    def join(self, session: Session, token: str | None = None) -> None:
        self.session_id, self.token = session.session_id, token or session.continuation_token

    def leave(self) -> None:
        """Have the next message start a new session."""
        self.session_id = self.token = self._next_index = None
        self.events, self.approvals = [], []

    def skip(self, seen: Sequence[Event]) -> None:
        """Follow on from these events, without showing them."""
        self.events.extend(seen)
        self._next_index = seen[-1].index + 1 if seen else 0

    async def send(self, request: Send) -> Receipt:
        request = evolve(request, session_id=self.session_id, continuation_token=self.token)
        async with self._sending:
            self.receipt = receipt = await self.target.send(request)
            self.session_id, self.token = receipt.session_id, receipt.continuation_token
        if self._next_index is None:
            self._next_index = receipt.index if request.session_id else 0
        return receipt

    async def follow(self) -> None:
        """Watch until the turn ends, or waits for an approval that nobody here gives."""
        assert self.session_id
        while True:
            await self._watch(self.session_id)
            has_ended = self._turn_state() in TURN_ENDS
            self.approvals = [] if has_ended else (await self.target.session(self.session_id)).approvals
            if not (self.approvals and self.approver and (decision := await self.approver(self.approvals[0]))):
                return
            call_id = self.approvals[0].call_id
            try:
                await self.target.answer(self.session_id, call_id, approved=decision.approved, reason=decision.reason)
            except (ConflictError, NotFoundError):
                # Someone else may have answered first, which the log then shows.
                if self.approvals[0] in (await self.target.session(self.session_id)).approvals:
                    raise

    def has_completed(self) -> bool:
        """Whether the last message sent got its answer. Someone else's may have interrupted it, and got one."""
        if not (turn_id := self.receipt and self.receipt.turn_id):
            return self._turn_state() == "turn.completed"
        return any(event.type == "turn.completed" and event.turn_id == turn_id for event in reversed(self.events))

    async def stop(self) -> None:
        """Stop the turn, even one whose message is still on its way."""
        async with self._sending:
            if self.session_id:
                await self.target.stop(self.session_id, drop_waiting=True)

    async def _watch(self, session_id: str) -> None:
        try:
            async with aclosing(self.target.batches(session_id, self._next_index or 0, until_idle=True)) as batches:
                async for batch in batches:
                    self.skip(batch)
                    for watcher in self._watchers:
                        watcher.show(batch)
        finally:
            for watcher in self._watchers:
                watcher.rest()

    def _turn_state(self) -> str | None:
        return next((event.type for event in reversed(self.events) if event.type.startswith("turn.")), None)
