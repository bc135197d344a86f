"""Views of an event log: what happened in each turn, and what it cost."""

from collections.abc import Iterable
from typing import Any, Literal

from attrs import Factory, define, frozen

from bdk.events import TURN_ENDS, Event
from bdk.usage import Cost, Usage
from bdk.wire import from_json


@define
class CallSummary:
    call_id: str
    tool_name: str
    args: Any
    output: Any = None
    is_error: bool = False
    stubbed: bool = False


@define
class TurnSummary:
    turn_id: str
    status: Literal["running", "parked", "completed", "cancelled", "error"] = "running"
    user_text: str = ""
    assistant_text: str = ""
    """The last message of the turn."""
    output: Any = None
    """The answer as data, if the agent has an output type."""
    tool_calls: list[CallSummary] = Factory(list)
    error: str | None = None
    usage: Usage = Usage()
    cost: Cost = Cost()


@frozen
class Trajectory:
    """`ok` means that the last turn completed and that no other ended in an error."""

    ok: bool
    final_text: str
    tool_call_count: int
    usage: Usage
    cost: Cost
    turns: list[TurnSummary]

    @classmethod
    def of(cls, events: Iterable[Event]) -> "Trajectory":
        turns = summarize_turns(events)
        return cls(
            ok=bool(turns) and turns[-1].status == "completed" and all(turn.status != "error" for turn in turns),
            final_text=turns[-1].assistant_text if turns else "",
            tool_call_count=sum(len(turn.tool_calls) for turn in turns),
            usage=sum((turn.usage for turn in turns), Usage()),
            cost=sum((turn.cost for turn in turns), Cost()),
            turns=turns,
        )


@frozen
class TurnCost:
    turn_id: str
    usage: Usage
    cost: Cost


@frozen
class CostReport:
    session_id: str
    usage: Usage
    cost: Cost
    turns: list[TurnCost]

    @classmethod
    def of(cls, session_id: str, events: Iterable[Event]) -> "CostReport":
        whole = Trajectory.of(events)
        turns = [TurnCost(turn.turn_id, turn.usage, turn.cost) for turn in whole.turns]
        return cls(session_id, whole.usage, whole.cost, turns)


def spending(event: Event) -> tuple[Usage, Cost]:
    """What an event says was spent. Tokens with no cost beside them are unpriced."""
    usage = from_json(event.data.get("usage") or {}, Usage)
    cost = event.data.get("cost")
    return usage, from_json(cost, Cost) if cost else Cost(None if usage.total_tokens else 0.0)


def summarize_turns(events: Iterable[Event]) -> list[TurnSummary]:
    turns: dict[str, TurnSummary] = {}
    prompts: dict[str | None, list[str]] = {}
    calls: dict[str, CallSummary] = {}
    for event in events:
        if event.type == "message.received":
            prompts.setdefault(event.turn_id, []).append(event.data.get("text", ""))
        elif event.type == "turn.started":
            turn_id = event.turn_id or ""
            turns[turn_id] = TurnSummary(turn_id, user_text="\n\n".join(prompts.pop(event.turn_id, [])))
        elif turn := turns.get(event.turn_id or ""):
            _apply(event, turn, calls)
    return list(turns.values())


def _apply(event: Event, turn: TurnSummary, calls: dict[str, CallSummary]) -> None:
    data = event.data
    if event.type == "message.completed":
        turn.assistant_text = data["text"]
    elif event.type == "actions.requested":
        for call in data["calls"]:
            calls[call["callId"]] = CallSummary(call["callId"], call["toolName"], call.get("args"))
            turn.tool_calls.append(calls[call["callId"]])
    elif event.type == "action.result" and (summary := calls.get(data["callId"])):
        summary.output, summary.is_error = data.get("output"), data.get("isError", False)
        summary.stubbed = data.get("stubbed", False)
        turn.status = "running"
    elif event.type == "approval.requested":
        turn.status = "parked"
    elif event.type in TURN_ENDS:
        turn.usage, turn.cost = spending(event)
        turn.output = data.get("output")
        if event.type == "turn.completed":
            turn.status = "completed"
        else:
            turn.status = "cancelled" if data.get("status") == "cancelled" else "error"
            turn.error = data.get("message")
