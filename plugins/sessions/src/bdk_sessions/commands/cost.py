from attrs import astuple, frozen
from cleo.helpers import argument

from bdk.cli.options import LISTING
from bdk.errors import UsageError
from bdk.target import Target
from bdk.text import table
from bdk.trajectory import CostReport
from bdk.usage import Cost, Usage
from bdk_sessions.commands.base import StoredSessionCommand
from bdk_sessions.listing import each_session


@frozen
class SessionCost:
    session_id: str
    turn_count: int
    usage: Usage
    cost: Cost


@frozen
class CostSummary:
    """`sessions` are the most recently updated. The other fields cover every session, listed or not."""

    sessions: list[SessionCost]
    session_count: int
    usage: Usage
    cost: Cost
    priced_usd: float
    unpriced_count: int


class ReportCost(StoredSessionCommand[CostReport | CostSummary]):
    """One session by turn, or the latest sessions and the total of all. An unknown price is unpriced, never free."""

    arguments = [argument("sessionId", "The session. The default is all of them.", optional=True)]
    options = LISTING

    async def perform(self) -> CostReport | CostSummary:
        session_id, limit = self.argument("sessionId"), self.limit
        if session_id is not None and (unused := sorted(self.given & {"limit", "all"})):
            raise UsageError(f"--{unused[0]} is for the list of sessions. One session's turns are always all shown.")
        async with self.target() as target:
            return await (self._summary(target, limit) if session_id is None else target.cost(session_id))

    async def _summary(self, target: Target, limit: int | None) -> CostSummary:
        rows: list[SessionCost] = []
        count, usage, cost, priced, unpriced = 0, Usage(), Cost(), 0.0, 0
        async for session in each_session(target):
            count, usage, cost = count + 1, usage + session.usage, cost + session.cost
            priced += session.cost.total_usd or 0
            unpriced += session.cost.total_usd is None
            if limit is None or count <= limit:
                rows.append(SessionCost(session.session_id, session.turn_count, session.usage, session.cost))
        return CostSummary(self.listed(rows, more=count > len(rows)), count, usage, cost, priced, unpriced)

    def render(self, result: CostReport | CostSummary) -> str:
        if isinstance(result, CostReport):
            subject, rows = "TURN", [(turn.turn_id, turn.usage, turn.cost) for turn in result.turns]
            prices = [cost.total_usd for _, _, cost in rows if cost.total_usd is not None]
            count, priced, unpriced = len(rows), sum(prices), len(rows) - len(prices)
        else:
            subject, rows = "SESSION", [(each.session_id, each.usage, each.cost) for each in result.sessions]
            count, priced, unpriced = result.session_count, result.priced_usd, result.unpriced_count
        total = f"{Cost(priced)} + {unpriced} unpriced" if 0 < unpriced < count else str(result.cost)
        return table(
            [
                (subject, "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST"),
                *((name, *astuple(usage), cost) for name, usage, cost in rows),
                ("Total" if count == len(rows) else f"Total of all {count:,}", *astuple(result.usage), total),
            ]
        )
