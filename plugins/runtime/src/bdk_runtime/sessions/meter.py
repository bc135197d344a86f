"""What a turn's model calls have spent that no event holds yet."""

from collections.abc import Callable
from typing import Any

from bdk.models import ModelReply
from bdk.usage import Cost, Usage
from bdk.wire import to_json


def spent(usage: Usage, cost: Cost) -> dict[str, Any]:
    return {"usage": to_json(usage), "cost": to_json(cost)}


class Meter:
    """It is read without waiting, as a turn is ended from outside in one pass of the event loop."""

    def __init__(self, model_name: str = "") -> None:
        self._model_name = model_name
        self._billed: tuple[Usage, Cost] | None = None
        self._so_far: Callable[[], ModelReply | None] | None = None

    def follow(self, so_far: Callable[[], ModelReply | None], /) -> None:
        self._so_far = so_far

    def add(self, reply: ModelReply) -> None:
        self._so_far = None
        usage, cost = reply.usage or Usage(), Cost(reply.cost_usd, self._model_name)
        self._billed = (self._billed[0] + usage, self._billed[1] + cost) if self._billed else (usage, cost)

    def add_unfinished(self, partial: ModelReply | None) -> None:
        """Only what the model counted or estimated, so that one broken stream does not leave a session unpriced."""
        self._so_far = None
        if partial and partial.usage:
            self.add(partial)

    def take(self) -> tuple[Usage, Cost] | None:
        """All since the last time, with what has been counted of a call under way."""
        if self._so_far:
            self.add_unfinished(self._so_far())
        billed, self._billed = self._billed, None
        return billed

    def as_data(self) -> dict[str, Any]:
        """`take`, for an event."""
        return spent(*billed) if (billed := self.take()) else {}
