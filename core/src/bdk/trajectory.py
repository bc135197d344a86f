"""Views of an event log: what happened in each turn, and what it cost."""

from collections.abc import AsyncIterable, Iterable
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
        return Turns(events).trajectory()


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
    async def of(cls, session_id: str, pages: AsyncIterable[Iterable[Event]]) -> "CostReport":
        """A turn that has not ended has spent nothing yet."""
        turns: dict[str, TurnCost] = {}
        usage, cost = Usage(), Cost()
        async for page in pages:
            for event in page:
                if event.type == "turn.started":
                    turn_id = event.turn_id or ""
                    turns[turn_id] = TurnCost(turn_id, Usage(), Cost())
                elif event.type in TURN_ENDS and event.turn_id in turns:
                    turn = turns[event.turn_id] = TurnCost(event.turn_id, *spending(event))
                    usage, cost = usage + turn.usage, cost + turn.cost
        return cls(session_id, usage, cost, list(turns.values()))


def spending(event: Event) -> tuple[Usage, Cost]:
    """What an event says was spent. Tokens with no cost beside them are unpriced."""
    usage = from_json(event.data.get("usage") or {}, Usage)
    cost = event.data.get("cost")
    return usage, from_json(cost, Cost) if cost else Cost(None if usage.total_tokens else 0.0)


class Turns:
    """Folds a log into its turns, a part at a time."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self._turns: dict[str, TurnSummary] = {}
        self._prompts: dict[str | None, list[str]] = {}
        self._calls: dict[str, CallSummary] = {}
        self.add(events)

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            if event.type == "message.received":
                self._prompts.setdefault(event.turn_id, []).append(event.data.get("text", ""))
            elif event.type == "turn.started":
                turn_id, prompts = event.turn_id or "", self._prompts.pop(event.turn_id, [])
                self._turns[turn_id] = TurnSummary(turn_id, user_text="\n\n".join(prompts))
            elif turn := self._turns.get(event.turn_id or ""):
                _apply(event, turn, self._calls)

    def trajectory(self) -> Trajectory:
        turns = list(self._turns.values())
        return Trajectory(
            ok=bool(turns) and turns[-1].status == "completed" and all(turn.status != "error" for turn in turns),
            final_text=turns[-1].assistant_text if turns else "",
            tool_call_count=sum(len(turn.tool_calls) for turn in turns),
            usage=sum((turn.usage for turn in turns), Usage()),
            cost=sum((turn.cost for turn in turns), Cost()),
            turns=turns,
        )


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
