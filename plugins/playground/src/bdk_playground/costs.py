"""Spending over time. A turn counts in the period in which it ended."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal

from attrs import define

from bdk.errors import NotFoundError
from bdk.events import TURN_ENDS
from bdk.target import Target
from bdk.trajectory import spending
from bdk.usage import Cost, Usage

_UNITS = {"hour": (timedelta(hours=1), len("2000-01-01T00")), "day": (timedelta(days=1), len("2000-01-01"))}


@define
class Period:
    start: str
    turns: int = 0
    tokens: int = 0
    usd: float = 0
    unpriced: bool = False
    """Whether some of the tokens have no known price, and so are not in `usd`."""

    def add(self, turns: int, usage: Usage, cost: Cost) -> None:
        self.turns += turns
        self.tokens += usage.total_tokens
        self.usd += cost.total_usd or 0
        self.unpriced |= cost.total_usd is None


async def cost_series(target: Target, unit: Literal["hour", "day"], count: int) -> list[Period]:
    length, width = _UNITS[unit]
    now = datetime.now(UTC)
    starts = [(now - length * back).isoformat()[:width] for back in reversed(range(count))]
    periods = {start: Period(start) for start in starts}
    async for session in target.each_session(page_size=500, updated_since=starts[0]):
        if session.root_id:  # A subagent's spending is in its caller's turn.
            continue
        only = periods.get(session.created_at[:width])
        # An unknown total may hide turns that have a price.
        is_exact = session.cost.total_usd is not None or session.turn_count <= 1
        settled = is_exact and session.status in ("waiting", "completed", "failed")
        if only and settled and session.updated_at.startswith(only.start):
            only.add(session.turn_count, session.usage, session.cost)
            continue
        with suppress(NotFoundError):  # It was deleted meanwhile.
            async for page in target.pages(session.session_id):
                for event in page:
                    if event.type in TURN_ENDS and (period := periods.get(event.at[:width])):
                        period.add(1, *spending(event))
    return list(periods.values())
