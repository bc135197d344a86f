from attrs import asdict, astuple, frozen
from cleo.helpers import argument

from bdk.cli.options import LISTING
from bdk.errors import UsageError
from bdk.sessions import TotalCost
from bdk.target import Target
from bdk.text import table
from bdk.trajectory import CostReport
from bdk.usage import Cost, Usage
from bdk_sessions.commands.base import StoredSessionCommand
from bdk_sessions.commands.sessions import latest


@frozen
class SessionCost:
    session_id: str
    turn_count: int
    usage: Usage
    cost: Cost


@frozen
class CostSummary(TotalCost):
    sessions: list[SessionCost]
    """The most recently updated. The total covers the others too."""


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
        sessions = self.listed(await latest(target, limit))
        rows = [SessionCost(each.session_id, each.turn_count, each.usage, each.cost) for each in sessions]
        return CostSummary(**asdict(await target.total_cost(), recurse=False), sessions=rows)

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
