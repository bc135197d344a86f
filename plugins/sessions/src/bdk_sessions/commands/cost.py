from attrs import astuple, frozen
from cleo.helpers import argument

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
    sessions: list[SessionCost]
    usage: Usage
    cost: Cost


class ReportCost(StoredSessionCommand[CostReport | CostSummary]):
    """One session by turn, or every session. A model with no known price shows as unpriced, never as free."""

    arguments = [argument("sessionId", "The session. The default is all of them.", optional=True)]

    async def perform(self) -> CostReport | CostSummary:
        async with self.target() as target:
            if (session_id := self.argument("sessionId")) is not None:
                return CostReport.of(session_id, await target.events(session_id))
            rows = [SessionCost(s.session_id, s.turn_count, s.usage, s.cost) async for s in each_session(target)]
        return CostSummary(rows, sum((row.usage for row in rows), Usage()), sum((row.cost for row in rows), Cost()))

    def render(self, result: CostReport | CostSummary) -> str:
        if isinstance(result, CostReport):
            subject, rows = "TURN", [(turn.turn_id, turn.usage, turn.cost) for turn in result.turns]
        else:
            subject, rows = "SESSION", [(each.session_id, each.usage, each.cost) for each in result.sessions]
        prices = [cost.total_usd for _, _, cost in rows if cost.total_usd is not None]
        unpriced = len(rows) - len(prices)
        total = f"{Cost(sum(prices))} + {unpriced} unpriced" if prices and unpriced else str(result.cost)
        return table(
            [
                (subject, "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST"),
                *((name, *astuple(usage), cost) for name, usage, cost in rows),
                ("Total", *astuple(result.usage), total),
            ]
        )
