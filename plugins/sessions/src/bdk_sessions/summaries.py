"""Events, trajectories and spending as short text for people."""

import json
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from textwrap import indent

from bdk.events import Event
from bdk.text import shorten
from bdk.trajectory import CallSummary, Trajectory, TurnSummary
from bdk.usage import Cost, Usage

_as_json = json.JSONEncoder(ensure_ascii=False).encode


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def brief(value: object) -> str:
    return shorten(value if isinstance(value, str) else _as_json(value), 160)


def spent(usage: Usage, cost: Cost) -> str:
    return f"{counted(usage.total_tokens, 'token')}, {cost}"


def annotated(events: Sequence[Event]) -> Iterator[tuple[Event, list[str]]]:
    """Each event, with lines on what it says besides the conversation itself. Most have none."""
    for event, following in zip_longest(events, events[1:]):
        is_repeated = event.type == "step.abandoned" and following and following.type == "turn.failed"
        yield event, [] if is_repeated else _notes(event)


def _notes(event: Event) -> list[str]:
    match event.type, event.data:
        case "actions.requested", {"calls": calls}:
            return [_call_line(call["toolName"], call.get("args")) for call in calls]
        case "action.result", {"toolName": name} as data:
            return [_result_line(name, data.get("output"), data.get("isError", False), data.get("stubbed", False))]
        case "approval.resolved", {"approved": approved}:
            return ["Approved." if approved else "Refused."]
        case "subagent.event", {"subagent": name, "event": {"type": kind, "data": data}}:
            inner = Event(type=kind, index=event.index, session_id=event.session_id, at=event.at, data=data)
            return [f"  {name}: {line}" for line in _notes(inner)]
        case "artifact.tagged", {"id": artifact_id, "title": title}:
            return [f"Artifact {artifact_id}: {brief(title)}"]
        case "turn.queued", _:
            return ["Queued."]
        case "step.abandoned", {"reason": reason}:
            return [f"The reply broke off: {brief(reason)}"]
        case "context.compacted", _:
            return ["Earlier messages were summarised to make room."]
        case "turn.completed", {"stopReason": "max_steps"}:
            return ["The step limit forced this answer."]
        case "turn.failed", {"message": message} as data:
            return [message if data.get("status") == "cancelled" else f"Failed: {message}"]
    return []


def compact(trajectory: Trajectory) -> str:
    turns = [_turn_text(turn) for turn in trajectory.turns]
    status = "ok" if trajectory.ok else "not ok"
    counts = f"{counted(len(turns), 'turn')}, {counted(trajectory.tool_call_count, 'tool call')}"
    return "\n\n".join([*turns, f"{status}: {counts}, {spent(trajectory.usage, trajectory.cost)}"])


def _turn_text(turn: TurnSummary) -> str:
    lines = [indent(turn.user_text, "> ", lambda _: True)]
    lines += [line for call in turn.tool_calls for line in _call_lines(call, turn)]
    lines.append(turn.assistant_text)
    if turn.status != "completed":
        lines.append(f"[{turn.status}] {turn.error or ''}".rstrip())
    return "\n".join(filter(None, lines))


def _call_lines(call: CallSummary, turn: TurnSummary) -> list[str]:
    lines = [_call_line(call.tool_name, call.args)]
    if call.output is not None or turn.status not in ("running", "parked"):
        lines.append(_result_line(call.tool_name, call.output, call.is_error, call.stubbed))
    return lines


def _call_line(name: str, args: object) -> str:
    return f"→ {brief(name)} {brief(args)}"


def _result_line(name: str, output: object, is_error: bool, stubbed: bool) -> str:
    return f"{'✗' if is_error else '←'} {brief(name)}{' (stubbed)' if stubbed else ''}: {brief(output)}"
