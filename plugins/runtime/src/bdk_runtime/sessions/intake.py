"""Carries out requests on sessions that this process holds, or that nobody does."""

import os
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from attrs import evolve

from bdk.clock import new_id, timestamp
from bdk.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError, OverloadedError
from bdk.host import Overrides
from bdk.schema import plain
from bdk.sessions import MAX_MESSAGE_CHARS, MAX_WAITING_MESSAGES, Caller, Receipt, Session
from bdk.store import DeleteSession, StaleWriteError, StoredSession
from bdk.text import shorten
from bdk.wire import to_json
from bdk_runtime.sessions.ending import fail_turn, rest
from bdk_runtime.sessions.log import SessionLog
from bdk_runtime.sessions.logs import SessionLogs, unknown_session
from bdk_runtime.sessions.receipts import remember
from bdk_runtime.sessions.requests import Answer, Deliver, Record, Remove, Request, Stop


def check_access(session: Session, caller: Caller) -> None:
    if not caller.is_operator and session.principal != caller.principal:
        raise ForbiddenError("This session belongs to another caller.")


def check_delivery(request: Deliver, session: Session) -> None:
    """Raise unless the message may continue this session."""
    send, origin = request.send, request.origin
    if send.session_id:
        check_access(session, origin.caller)
        if send.continuation_token is None and not origin.caller.is_operator:
            raise InvalidError("continuationToken is required to continue a session.")
        if send.continuation_token not in (None, session.continuation_token):
            message = "The continuation token is stale: use the one from the session's latest message."
            raise ConflictError(message, code="stale_continuation_token")
    if session.mode == "task":
        raise ConflictError("This is a task session, which takes no further message.", code="session_closed")
    # Running for real what was asked as a dry run would be a wrong result.
    if (send.dry_run and not session.dry_run) or send.as_of not in (None, session.as_of):
        raise InvalidError("dryRun and asOf are set when a session starts. Start a new session.")


class Intake:
    def __init__(self, logs: SessionLogs) -> None:
        self._logs = logs
        self._overrides: WeakValueDictionary[str, Overrides] = WeakValueDictionary()
        """So that an eval's stand-ins outlast its log's stay in memory."""

    async def handle(self, request: Request, *, is_new: bool = False) -> Any:
        """Returns once the change is stored. Between opening the log and writing to it, nothing is awaited."""
        if isinstance(request, Remove) and (resting := await self._logs.at_rest(request.session_id)):
            return await self._remove_resting(resting, request)
        log = None if is_new else await self._logs.open(request.session_id, partial(_check_takeover, request))
        if log is None:
            if not isinstance(request, Deliver) or request.send.session_id:
                raise unknown_session(request.session_id)
        elif log.session.root_id:
            raise ConflictError(f"This is a subagent's session. Use {log.session.root_id}.", code="session_closed")
        else:
            log.overrides = log.overrides or self._overrides.get(log.id)
        if isinstance(request, Deliver):
            return await self._deliver(log, request)
        assert log is not None
        if isinstance(request, Remove):
            return await self._remove(log, request)
        result = self._change(log, request)
        await log.stored()
        return result

    def _change(self, log: SessionLog, request: Stop | Answer | Record) -> bool:
        match request:
            case Stop():
                return self._stop(log, drop_waiting=request.drop_waiting)
            case Answer():
                self._answer(log, request)
            case Record():
                if request.needs_idle and log.state.has_work:
                    raise ConflictError("The session is running a turn. Wait for it, or stop it.", code="session_busy")
                log.append(request.kind, request.data)
        return True

    async def _deliver(self, log: SessionLog | None, request: Deliver) -> Receipt:
        send, origin = request.send, request.origin
        data: dict[str, Any] = {"text": send.message, "principal": origin.caller.principal, "admission": send.admission}
        if send.images:
            data["images"] = to_json(send.images)
        if origin.attributes:
            data["attributes"] = plain(dict(origin.attributes))
        if log:
            check_delivery(request, log.session)
            _check_room(log)
        starts_at_once = (log is not None and log.state.has_work) or self._logs.dispatcher.admit()
        log = log or self._logs.create(_new_session(request, data.get("attributes", {})))
        if origin.overrides:
            log.overrides = self._overrides[log.id] = origin.overrides

        state, index = log.state, log.next_index
        if state.turn and send.admission == "preempt":
            self._logs.dispatcher.cancel(log.id)
            fail_turn(log, "cancelled", "A new message interrupted the turn.")
        # The turn begins on the loop's next pass. Asking first lets its opening events share this write.
        self._logs.dispatch(log)
        if log.next_index == 0:
            log.append("session.started", {"channel": log.session.channel, "mode": log.session.mode})
        joined = state.turn.id if state.turn and send.admission == "steer" else None
        joined = joined or (state.unread[0].turn_id if state.unread else None)
        turn_id = joined or new_id("turn")
        log.append("message.received", data, turn_id)
        if not joined and (state.turn or not starts_at_once):
            log.append("turn.queued", {}, turn_id)
        token = os.urandom(18).hex()
        log.session = evolve(log.session, continuation_token=token)
        receipt = Receipt(session_id=log.id, continuation_token=token, turn_id=turn_id, index=index)
        log.include(*request.also, *remember(request, receipt))
        await log.stored()
        return receipt

    def _stop(self, log: SessionLog, *, drop_waiting: bool) -> bool:
        if not (log.state.turn or log.state.unread):
            return False
        self._logs.dispatcher.cancel(log.id)
        fail_turn(log, "cancelled", "The turn was stopped.")
        if drop_waiting and log.state.unread:
            fail_turn(log, "cancelled", "The turn was stopped.")
        rest(log)
        if log.state.has_work:
            self._logs.dispatch(log)
        return True

    def _answer(self, log: SessionLog, request: Answer) -> None:
        turn = log.state.turn
        if turn is None or request.call_id not in turn.approvals:
            if request.call_id.partition(".")[0] in log.state.call_ids or request.call_id in log.state.call_ids:
                raise ConflictError("That call is not waiting for an approval.", code="approval_settled")
            raise NotFoundError(f"The session has no call {shorten(request.call_id)!r}.", code="unknown_approval")
        verdict = {"callId": request.call_id, "approved": request.approved, "principal": request.principal}
        log.append("approval.resolved", verdict | ({"reason": request.reason} if request.reason else {}), turn.id)
        self._logs.dispatch(log)

    async def _remove_resting(self, stored: StoredSession, request: Remove) -> bool:
        """Without loading the log, which may be large."""
        if request.idle_since and stored.session.updated_at >= request.idle_since:
            return False
        await self._logs.store.write(DeleteSession(request.session_id, stored.version))
        if not self._logs.active(request.session_id):  # Otherwise its next write fails, which cleans up.
            self._logs.forget(request.session_id)
        return True

    async def _remove(self, log: SessionLog, request: Remove) -> bool:
        if request.idle_since:
            return False
        self._stop(log, drop_waiting=True)
        await log.stored()
        await self._logs.store.write(DeleteSession(log.id, log.version))
        # A message that came meanwhile has started a turn, which must not outlive the session.
        log.abandon(StaleWriteError("The session was deleted."))
        return True


def _check_takeover(request: Request, session: Session) -> None:
    """A command that is about to exit must not pick up a cut-off turn in passing, only to cancel it."""
    if isinstance(request, Deliver):
        check_delivery(request, session)
    elif isinstance(request, Record):
        message = "The session's turn was cut off, and goes on when a server runs. Wait for that, or stop it."
        raise ConflictError(message, code="session_busy")


def _check_room(log: SessionLog) -> None:
    waiting = log.state.unread + (log.state.turn.nudges if log.state.turn else [])
    if len(waiting) >= MAX_WAITING_MESSAGES or sum(len(each.message.text) for each in waiting) >= MAX_MESSAGE_CHARS:
        raise OverloadedError("Too much is waiting for this session's next turn. Try again when it has started.")


def _new_session(request: Deliver, attributes: dict[str, Any]) -> Session:
    send, origin, now = request.send, request.origin, timestamp()
    return Session(
        session_id=request.session_id,
        principal=origin.caller.principal,
        channel=origin.channel,
        conversation=origin.conversation,
        attributes=attributes,
        shared=origin.shared,
        replies=origin.replies,
        mode=origin.mode,
        title=send.title or shorten(send.message, 80),
        dry_run=send.dry_run,
        as_of=send.as_of,
        purpose=send.purpose,
        created_at=now,
        updated_at=now,
    )
