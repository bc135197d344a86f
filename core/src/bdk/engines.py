"""A model that has a loop and tools of its own, such as a coding agent.

The runtime still sees steps: one ends wherever the engine wants a call run, approved or recorded. So its log,
approvals and limits are those of any other turn.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Protocol

from bdk.context import Context
from bdk.models import Deltas, Model, ModelError, ModelReply, ModelRequest
from bdk.tools import Tool


class EngineTurn(Model, Protocol):
    @property
    def tools(self) -> Sequence[Tool]:
        """Stand for what the engine does itself. A step's calls may name these beside the agent's."""


class Engine(ABC):
    """What `ModelSpec.load` may return. It keeps its own context, so the runtime compacts nothing.

    It acts during a step, so a turn that a crash cut off fails rather than repeat that step.
    """

    tool_names: ClassVar[Sequence[str]] = ()
    """Those of `EngineTurn.tools`, so that evals can tell them from mistyped ones."""

    @abstractmethod
    def join(self, turn_id: str, context: Context) -> EngineTurn:
        """Called when a turn starts, and whenever it goes on after an approval, perhaps in another process.

        The engine closes what it returns, at the latest when `context.host.watch` shows the turn's end.
        """

    @abstractmethod
    async def aclose(self) -> None: ...

    async def respond(self, request: ModelRequest, deltas: Deltas) -> ModelReply:
        raise ModelError("This model runs an agent's turns, and cannot answer outside one. Name another model here.")
