"""What a session's events add up to. A live turn and a recovered one both act on this alone."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from attrs import Factory, define, evolve, frozen

from bdk.events import Event
from bdk.models import AssistantMessage, ToolCall, ToolResult, UserMessage
from bdk.sessions import Approval, Image, Session, Status
from bdk.trajectory import spending
from bdk.usage import Cost, Usage
from bdk_runtime.sessions.history import REFUSED, History, as_text


@frozen
class Unread:
    """A stored message that no model has seen."""

    turn_id: str
    message: UserMessage
    attributes: dict[str, Any]


@define(eq=False)
class TurnState:
    id: str
    request: str
    steps: int = 0
    usage: Usage = Usage()
    cost: Cost = Cost()
    nudges: list[Unread] = Factory(list)
    notes: Counter[str] = Factory(Counter)
    """How often the runtime has spoken to the model, by cause."""
    in_step: bool = False
    text: str = ""
    reasoning: str = ""
    answer: str | None = None
    """The model's last message, if it asked for no tool and nothing has been said since."""
    calls: list[ToolCall] = Factory(list)
    """The calls of the last step, until all have results."""
    started: set[str] = Factory(set)
    results: dict[str, ToolResult] = Factory(dict)
    images: dict[str, dict[str, int]] = Factory(dict)
    hides_images: bool = False
    """A request with tools' images was refused. They go for good only if one without them works."""
    repeats: Counter[tuple[str, int]] = Factory(Counter)
    approvals: dict[str, Approval] = Factory(dict)
    """Those not yet answered."""
    verdicts: dict[str, dict[str, Any]] = Factory(dict)
    parked: bool = False
    children: dict[str, str] = Factory(dict)
    """The sessions of the step's subagents, by call."""
    accounted: set[str] = Factory(set)
    """The calls whose subagent's spending has been added."""


class SessionState:
    def __init__(self) -> None:
        self.history = History()
        self.unread: list[Unread] = []
        self.turn: TurnState | None = None
        self.outcome: Event | None = None
        """The event that ended the last turn."""
        self.call_ids: set[str] = set()
        self.attributes: dict[str, Any] = {}
        self._rest: Status = "waiting"
        self.turn_count = 0
        self.usage = Usage()
        self.cost = Cost()
        self.is_checkpoint_due = False
        """The history was compacted since the last one. What a resting state holds belongs in `checkpoints` too."""

    @property
    def status(self) -> Status:
        if self.turn:
            return "parked" if self.turn.parked else "running"
        return "queued" if self.unread else self._rest

    @property
    def has_work(self) -> bool:
        return not self.turn.parked if self.turn else bool(self.unread)

    def describe(self, session: Session, updated_at: str) -> Session:
        """`session` with what follows from the events."""
        return evolve(
            session,
            attributes=self.attributes or session.attributes,
            status=self.status,
            running=self.has_work,
            approvals=list(self.turn.approvals.values()) if self.turn else [],
            turn_count=self.turn_count,
            usage=self.usage,
            cost=self.cost,
            updated_at=updated_at,
        )

    def apply(self, event: Event) -> None:
        if event.turn_id and self.turn and (step := _IN_TURN.get(event.type)):
            step(self, self.turn, event)
        elif event.type == "message.received":
            self._receive(event)
        elif event.type == "turn.started":
            self._start_turn(event)
        elif event.type == "session.waiting" and self.turn:
            self.turn.parked = True
        elif event.type == "session.completed":
            self._rest = "completed"
        elif event.type == "session.failed":
            self._rest = "failed"

    def _receive(self, event: Event) -> None:
        data = event.data
        images = [Image(image["mediaType"], image["data"]) for image in data.get("images", ())]
        unread = Unread(event.turn_id or "", UserMessage(data["text"], images), data.get("attributes", {}))
        (self.turn.nudges if self.turn and self.turn.id == event.turn_id else self.unread).append(unread)

    def _read(self, unread: Unread) -> None:
        self.history.add(unread.message)
        if unread.attributes:
            self.attributes = self.attributes | unread.attributes

    def _start_turn(self, event: Event) -> None:
        self.turn = TurnState(event.turn_id or "", "\n\n".join(unread.message.text for unread in self.unread))
        self.turn_count += 1
        for unread in self.unread:
            self._read(unread)
        self.unread = []

    def _end_turn(self, turn: TurnState, event: Event) -> None:
        if event.data.get("status") == "error":
            self.history.drop_unanswered_images()
        for nudge in turn.nudges:
            self._read(nudge)
        usage, cost = spending(event)
        self.usage += usage
        self.cost += cost
        self.turn, self.outcome = None, event

    def _nudge(self, turn: TurnState, event: Event) -> None:
        turn.answer = None
        if cause := event.data.get("cause"):
            turn.notes[cause] += 1
            self.history.add(UserMessage(event.data["text"]))
        else:
            self._read(turn.nudges.pop(0))

    def _spend(self, turn: TurnState, event: Event) -> Usage:
        usage, cost = spending(event)
        turn.usage += usage
        turn.cost += cost
        return usage

    def _start_step(self, turn: TurnState, event: Event) -> None:
        turn.in_step, turn.text, turn.reasoning = True, "", ""

    def _keep_text(self, turn: TurnState, event: Event) -> None:
        turn.text = event.data["text"]

    def _keep_reasoning(self, turn: TurnState, event: Event) -> None:
        turn.reasoning = event.data["text"]

    def _request_actions(self, turn: TurnState, event: Event) -> None:
        turn.calls = [ToolCall(call["callId"], call["toolName"], call["args"]) for call in event.data["calls"]]
        self.call_ids.update(call.call_id for call in turn.calls)

    def _complete_step(self, turn: TurnState, event: Event) -> None:
        turn.in_step = False
        turn.steps += 1
        if turn.hides_images:
            turn.hides_images = False
            self.history.drop_tool_images(self.history.images, REFUSED)
        turn.answer = None if turn.calls else turn.text
        if turn.text or turn.calls:  # Providers refuse an empty message.
            self.history.add(AssistantMessage(turn.text, turn.calls, turn.reasoning, event.data.get("native")))
        self.history.tokens = self._spend(turn, event).total_tokens or self.history.tokens

    def _abandon_step(self, turn: TurnState, event: Event) -> None:
        turn.in_step = False
        self._spend(turn, event)
        turn.hides_images |= "imagesRefused" in event.data

    def _start_action(self, turn: TurnState, event: Event) -> None:
        turn.started.add(event.data["callId"])

    def _keep_result(self, turn: TurnState, event: Event) -> None:
        data = event.data
        result = ToolResult(data["callId"], data["toolName"], as_text(data["output"]), data["isError"])
        turn.results[result.call_id] = result
        if "images" in data:
            turn.images[result.call_id] = {image["id"]: image["size"] for image in data["images"]}

    def _complete_actions(self, turn: TurnState, event: Event) -> None:
        results = [turn.results[call.call_id] for call in turn.calls]
        for call, result in zip(turn.calls, results, strict=True):
            self.history.add(result)
            if images := turn.images.pop(call.call_id, {}):
                self.history.add_images(call.call_id, images)
            turn.repeats[call.tool_name, hash((as_text(call.args), result.text, *images.values()))] += 1
        turn.calls, turn.results, turn.children = [], {}, {}

    def _request_approval(self, turn: TurnState, event: Event) -> None:
        data = event.data
        turn.approvals[data["callId"]] = Approval(call_id=data["callId"], tool_name=data["toolName"], args=data["args"])

    def _resolve_approval(self, turn: TurnState, event: Event) -> None:
        del turn.approvals[event.data["callId"]]
        turn.verdicts[event.data["callId"]] = event.data
        turn.parked = False

    def _call_subagent(self, turn: TurnState, event: Event) -> None:
        turn.children[event.data["callId"]] = event.data["sessionId"]

    def _complete_subagent(self, turn: TurnState, event: Event) -> None:
        turn.accounted.add(event.data["callId"])
        self._spend(turn, event)

    def _compact(self, turn: TurnState, event: Event) -> None:
        self.history.compact(event.data["dropped"], event.data["summary"])
        self.is_checkpoint_due = True
        self._spend(turn, event)


_IN_TURN: dict[str, Callable[[SessionState, TurnState, Event], object]] = {
    "turn.completed": SessionState._end_turn,
    "turn.failed": SessionState._end_turn,
    "nudge.delivered": SessionState._nudge,
    "step.started": SessionState._start_step,
    "message.completed": SessionState._keep_text,
    "reasoning.completed": SessionState._keep_reasoning,
    "actions.requested": SessionState._request_actions,
    "step.completed": SessionState._complete_step,
    "step.abandoned": SessionState._abandon_step,
    "action.started": SessionState._start_action,
    "action.result": SessionState._keep_result,
    "actions.completed": SessionState._complete_actions,
    "approval.requested": SessionState._request_approval,
    "approval.resolved": SessionState._resolve_approval,
    "subagent.called": SessionState._call_subagent,
    "subagent.completed": SessionState._complete_subagent,
    "context.compacted": SessionState._compact,
}
