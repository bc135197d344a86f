"""What the parts of the turn loop share: one turn's agent, state and pen."""

import asyncio
from typing import TYPE_CHECKING, Any

from bdk.errors import BdkError
from bdk.events import Event
from bdk.models import Model, ToolResult
from bdk.project import Project
from bdk.schema import plain
from bdk.tools import Tool
from bdk_runtime.sessions.ending import start_turn
from bdk_runtime.sessions.log import SessionLog
from bdk_runtime.sessions.meter import Meter

if TYPE_CHECKING:
    from bdk_runtime.host import AgentHost

_SEEN_BY_PARENT = frozenset(
    {"actions.requested", "action.result", "subagent.called", "subagent.event", "subagent.completed"}
)


class TurnLimitError(BdkError):
    default_code = "turn_limit"


class Turn:
    model: Model
    instructions: str
    tools: dict[str, Tool]
    prompt_id: str
    compacts = True

    def __init__(
        self, host: "AgentHost", log: SessionLog, project: Project, model_name: str, parent: "Parent | None" = None
    ) -> None:
        self.host = host
        self.log = log
        self.project = project
        self.agent = project.agent
        self.model_name = model_name
        self.parent = parent
        self.pictured: dict[str, ToolResult] = {}
        """Results with their images read, by call."""
        self.meter = log.meter = Meter(model_name)
        self.state = start_turn(log, model_name)

    @property
    def is_over(self) -> bool:
        """A turn can be ended from outside while its tasks are still unwinding."""
        return self.log.state.turn is not self.state or self.log.failure is not None

    def append(self, kind: str, data: dict[str, Any]) -> Event:
        if self.log.state.turn is not self.state:
            raise asyncio.CancelledError
        event = self.log.append(kind, data, self.state.id)
        if self.parent and kind in _SEEN_BY_PARENT:
            turn, call_id = self.parent
            turn.append(
                "subagent.event", {"callId": call_id, "subagent": self.log.session.subagent, "event": plain(event)}
            )
        return event

    def start_step(self) -> None:
        self.append(
            "step.started", {"step": self.state.steps + 1, "model": self.model_name, "promptId": self.prompt_id}
        )

    def abandon_step(self, reason: str) -> None:
        self.append("step.abandoned", {"reason": reason, **self.meter.as_data()})

    def check_limits(self) -> None:
        for (tool_name, _), count in self.state.repeats.most_common(1):
            if count >= self.agent.max_repeated_calls:
                raise TurnLimitError(
                    f"{tool_name} gave the same result for the same arguments {count} times (max_repeated_calls)."
                )
        self.check_cost()

    def check_cost(self) -> None:
        if (limit := self.agent.max_cost_usd) is not None:
            cost = _cost_so_far(self.log)
            if cost is None:
                raise TurnLimitError("max_cost_usd cannot be kept, because a model in this turn has no known price.")
            if cost >= limit:
                raise TurnLimitError(f"The turn has cost ${cost:.4f}, which reaches max_cost_usd (${limit:g}).")
        if self.parent:
            self.parent[0].check_cost()


Parent = tuple[Turn, str]
"""The turn that called a subagent, and the call's id."""


def _cost_so_far(log: SessionLog) -> float | None:
    own = log.state.turn.cost.total_usd if log.state.turn else 0.0
    costs = [own, *map(_cost_so_far, log.children.values())]
    return None if None in costs else sum(cost or 0.0 for cost in costs)
