"""Ends a turn at once, wherever it stands, leaving a history that any provider accepts."""

from typing import Any, Literal

from bdk.usage import Cost, Usage
from bdk_runtime.sessions.log import SessionLog
from bdk_runtime.sessions.meter import spent
from bdk_runtime.sessions.state import TurnState

OUTCOME_UNKNOWN = "It had started, so its outcome is unknown. Check whether it took effect before you call it again."


def start_turn(log: SessionLog, model: str | None) -> TurnState:
    """The session's turn, started now if need be."""
    if log.state.turn is None:
        log.append("turn.started", {"model": model}, log.state.unread[0].turn_id)
    assert log.state.turn is not None
    return log.state.turn


def complete_turn(log: SessionLog, turn: TurnState, **outcome: Any) -> None:
    log.append("turn.completed", outcome | spent(turn.usage, turn.cost), turn.id)
    rest(log)


def fail_turn(log: SessionLog, status: Literal["error", "cancelled"], message: str) -> None:
    """The caller follows this with `rest`, or with a new message."""
    turn = start_turn(log, None)
    if turn.in_step:
        log.append("step.abandoned", {"reason": message, **log.meter.as_data()}, turn.id)
    for call_id in list(turn.approvals):
        log.append("approval.resolved", {"callId": call_id, "approved": False, "reason": message}, turn.id)
    for call_id, child in list(log.children.items()):
        if (child.state.turn or child.state.unread) and not child.failure:
            fail_turn(child, "cancelled", message)
            rest(child)
        log.carry(child)
        account_for_subagent(log, turn, call_id)
    for call in turn.calls:
        if call.call_id not in turn.results:
            fate = OUTCOME_UNKNOWN if call.call_id in turn.started else "It did not finish."
            result = {"output": f"The turn ended during this call. {message} {fate}", "isError": True, "durationMs": 0}
            log.append("action.result", {"callId": call.call_id, "toolName": call.tool_name, **result}, turn.id)
    if turn.calls:
        log.append("actions.completed", {}, turn.id)
    usage, cost = log.meter.take() or (Usage(), Cost())  # Of a summary that was being written.
    total = spent(turn.usage + usage, turn.cost + cost)
    log.append("turn.failed", {"message": message, "status": status, **total}, turn.id)


def account_for_subagent(log: SessionLog, turn: TurnState, call_id: str) -> None:
    child = log.children.pop(call_id)
    if call_id not in turn.accounted:
        total = child.state.describe(child.session, "")
        identity = {"callId": call_id, "subagent": total.subagent, "sessionId": child.id}
        log.append("subagent.completed", identity | spent(total.usage, total.cost), turn.id)


def rest(log: SessionLog) -> None:
    """Say that the session has nothing more to do, if that is so."""
    if log.state.unread:
        return
    if log.session.mode == "chat":
        log.append("session.waiting", {})
    else:
        succeeded = log.state.outcome is not None and log.state.outcome.type == "turn.completed"
        log.append("session.completed" if succeeded else "session.failed", {})
