"""Takes a request on any session, and sees it done once, whichever process holds the session."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast
from weakref import WeakValueDictionary

from attrs import evolve

from bdk.clock import derived_id, new_id
from bdk.errors import UnavailableError
from bdk.host import Origin
from bdk.sessions import Receipt, Send, trace_path
from bdk.store import Change, StaleWriteError
from bdk_runtime.sessions.intake import Intake, check_delivery
from bdk_runtime.sessions.logs import HeldElsewhereError, SessionLogs
from bdk_runtime.sessions.receipts import recall, receipt_key
from bdk_runtime.sessions.relay import Relay
from bdk_runtime.sessions.requests import Deliver, Remove, Request, check_send

if TYPE_CHECKING:
    from bdk_runtime.workspace.folders import Workspaces

ATTEMPTS = 5
PATIENCE_SECONDS = 20


def conversation_id(channel: str, conversation: str) -> str:
    return derived_id("ses", channel, conversation)


class Desk:
    def __init__(
        self, logs: SessionLogs, intake: Intake, relay: Relay, state_dir: Path, workspaces: Callable[[], "Workspaces"]
    ) -> None:
        self._logs = logs
        self._intake = intake
        self._relay = relay
        self._state_dir = state_dir
        self._workspaces = workspaces
        self._keys_in_use: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def send(self, send: Send, origin: Origin, *also: Change) -> Receipt:
        check_send(send)
        known_id = send.session_id
        if not known_id and origin.conversation is not None:
            known_id = conversation_id(origin.channel, origin.conversation)
        request = Deliver(known_id or new_id("ses"), send, origin, list(also))
        if not (key := receipt_key(request)):
            return await self._deliver(request, is_new=not known_id)
        async with self._keys_in_use.setdefault(key, asyncio.Lock()):
            return await self._recall(request) or await self._deliver(request, is_new=not known_id)

    async def remove(self, session_id: str, idle_since: str | None = None) -> bool:
        is_removed: bool = await self.submit(Remove(session_id, idle_since))
        if is_removed:
            trace_path(self._state_dir, session_id).unlink(missing_ok=True)
            await self._workspaces().remove(session_id)
        return is_removed

    async def submit(self, request: Request, *, is_new: bool = False) -> Any:
        deadline = time.monotonic() + PATIENCE_SECONDS
        for attempt in range(ATTEMPTS):
            try:
                try:
                    return await self._intake.handle(request, is_new=is_new and not attempt)
                except HeldElsewhereError as held:
                    request = _repeatable(request)
                    return await self._relay.ask(held.holder, request, deadline)
            except StaleWriteError:
                if isinstance(request, Deliver):
                    if receipt := await recall(self._logs.store, receipt_key(request) or ""):
                        return receipt
                    if any(getattr(change, "expect", None) is not None for change in request.also):
                        raise
                if time.monotonic() > deadline:
                    break
        raise UnavailableError("Another process keeps hold of this session. Try again.", code="session_busy")

    async def _recall(self, request: Deliver) -> Receipt | None:
        receipt = await recall(self._logs.store, receipt_key(request) or "")
        if receipt and request.also:
            await self._logs.store.write(*request.also)
        return receipt

    async def _deliver(self, request: Deliver, *, is_new: bool) -> Receipt:
        send = request.send
        if not send.workspace_files:
            return cast(Receipt, await self.submit(request, is_new=is_new))
        if send.session_id:  # Nobody may write into a workspace that is not theirs.
            check_delivery(request, await self._logs.describe(send.session_id))
        try:
            await self._workspaces().add(request.session_id, send.workspace_files)
            request.send = evolve(send, workspace_files={})
            receipt: Receipt = await self.submit(request, is_new=is_new)
        except Exception:
            if is_new:
                with suppress(UnavailableError):
                    await self._workspaces().remove(request.session_id)
            raise
        if receipt.session_id != request.session_id:  # Another process took the same idempotency key first.
            await self._workspaces().remove(request.session_id)
        return receipt


def _repeatable(request: Request) -> Request:
    """The holder may die after storing a message and before saying so."""
    if isinstance(request, Deliver) and not request.send.idempotency_key:
        request.send = evolve(request.send, idempotency_key=new_id("relayed"))
    return request
