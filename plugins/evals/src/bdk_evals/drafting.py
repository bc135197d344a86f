"""Writes a case that replays a real conversation."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from bdk.errors import InvalidError
from bdk.events import Event
from bdk.redaction import Redactor
from bdk.sessions import Session
from bdk.trajectory import Trajectory, TurnSummary
from bdk_evals.hiding import in_strings


def draft_case(session: Session, events: Sequence[Event], reads: Collection[str], redactor: Redactor) -> str:
    """Every tool that is not known only to read is stubbed, so that running the case repeats no real action."""

    def literal(value: Any) -> str:
        return repr(in_strings(value, redactor.text))

    def lines_of(turn: TurnSummary) -> Iterator[str]:
        for call in turn.tool_calls:
            if call.tool_name not in reads and not call.is_error:
                yield f"t.stub({call.tool_name!r}, {literal(call.output)})"
        yield f"turn = await t.send({literal(turn.user_text)})"
        yield from _answers(by_turn[turn.turn_id])
        if turn.status != "parked":
            yield "turn.succeeded()"
        for call in turn.tool_calls:
            if not call.is_error or turn.status == "parked":
                args = "" if call.tool_name == "delegate" else f", {literal(call.args)}"
                yield f"turn.called_tool({call.tool_name!r}{args})"
        if turn.assistant_text:
            yield f"turn.check(turn.reply, similarity({literal(turn.assistant_text)}))"

    by_turn: dict[str | None, list[Event]] = defaultdict(list)
    for event in events:
        by_turn[event.turn_id].append(event)
    turns = [turn for turn in Trajectory.of(events).turns if turn.user_text and turn.status != "cancelled"]
    if not turns:
        raise InvalidError("The session has no turn to make a case of.")
    options = {
        "tags": ["from-session"],
        "as_of": session.as_of and session.as_of.isoformat(),
        "attributes": session.attributes,
        "stubs": {"*": "Done."} | dict(_delegated_results(events, reads)),
    }
    listed = "".join(f"    {name}={literal(value)},\n" for name, value in options.items() if value)
    body = "\n".join("".join(f"    {line}\n" for line in lines_of(turn)) for turn in turns)
    return f"from bdk_evals import case, similarity\n\n\n@case(\n{listed})\nasync def conversation(t):\n{body}"


def _delegated_results(events: Sequence[Event], reads: Collection[str]) -> Iterator[tuple[str, Any]]:
    for event in (each for each in events if each.type == "subagent.event"):
        inner = event.data["event"]
        while inner["type"] == "subagent.event":
            inner = inner["data"]["event"]
        if inner["type"] == "action.result" and not inner["data"]["isError"] and inner["data"]["toolName"] not in reads:
            yield inner["data"]["toolName"], inner["data"]["output"]


def _answers(events: Sequence[Event]) -> Iterator[str]:
    """One line answers all the calls of a tool that wait together."""
    asked: dict[str, str] = {}
    for event in events:
        if event.type == "approval.requested":
            asked[event.data["callId"]] = event.data["toolName"]
        elif event.type == "approval.resolved" and (name := asked.get(event.data["callId"])):
            yield f"await t.{'approve' if event.data['approved'] else 'deny'}({name!r})"
            asked = {call_id: other for call_id, other in asked.items() if other != name}
