"""Hands a turn to an engine."""

from bdk.engines import Engine
from bdk.errors import BdkError
from bdk_runtime.context import RunContext
from bdk_runtime.sessions.state import TurnState
from bdk_runtime.turns.turn import Turn

CUT_OFF = (
    "The process ended during this turn, so what its engine had done is unknown and the turn was not repeated. "
    "Send a message to go on."
)


def join_engine(turn: Turn, engine: Engine) -> None:
    if _was_cut_off(turn.state):
        raise BdkError(CUT_OFF, code="cut_off")
    turn.model = joined = engine.join(turn.state.id, RunContext(turn.host, turn.log.session))
    turn.tools = {**turn.tools, **{tool.name: tool for tool in joined.tools}}
    turn.compacts = False


def _was_cut_off(state: TurnState) -> bool:
    was_parked = any(call.call_id in state.verdicts or call.call_id in state.children for call in state.calls)
    return state.in_step or (state.steps > 0 and state.answer is None and not was_parked)
