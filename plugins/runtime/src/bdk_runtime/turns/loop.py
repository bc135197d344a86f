"""A turn from its first step to its answer. Each move follows from the stored state, so it can go on after a crash."""

import asyncio
import logging
from contextlib import nullcontext

from bdk.engines import Engine
from bdk.errors import BdkError, InvalidError, describe
from bdk.models import ContextOverflowError
from bdk.text import encodable
from bdk_runtime.background import NO_FAILURES
from bdk_runtime.sessions.ending import complete_turn, fail_turn, rest
from bdk_runtime.turns.actions import run_actions
from bdk_runtime.turns.compaction import compact
from bdk_runtime.turns.engines import join_engine
from bdk_runtime.turns.output import read_output
from bdk_runtime.turns.step import CUT_OFF, run_step
from bdk_runtime.turns.subagents import delegation_tool
from bdk_runtime.turns.turn import Turn, TurnLimitError

OUTPUT_RETRIES = 2
LAST_STEP = (
    "You have reached the step limit. Call no more tools: answer with what you have, and say what is left undone."
)

logger = logging.getLogger("bdk.runtime")


async def run_turn(turn: Turn) -> None:
    """Returns when the turn has ended or is parked."""
    try:
        await _prepare(turn)
        await _advance(turn)
    except NO_FAILURES:
        raise
    except BaseException as error:
        if turn.log.state.turn is not turn.state:
            # Ended from outside, whatever its cleanup made of that. The session's next turn has a task of its own.
            raise asyncio.CancelledError from None
        if isinstance(error, asyncio.CancelledError) and (task := asyncio.current_task()) and task.cancelling():
            raise
        if turn.log.failure:
            return
        expected = isinstance(error, BdkError)
        logger.log(
            logging.INFO if expected else logging.ERROR,
            "A turn of session %s failed: %s",
            turn.log.id,
            describe(error),
            exc_info=not expected,
        )
        fail_turn(turn.log, "error", encodable(describe(error)))
        rest(turn.log)


async def _prepare(turn: Turn) -> None:
    host, name, overrides = turn.host, turn.model_name, turn.log.overrides
    if overrides and overrides.model:
        turn.model = overrides.model(name, lambda: host.models.get(name))
    else:
        turn.model = host.models.get(name)
    turn.tools = await host.tools(
        turn.project, turn.log.state.describe(turn.log.session, "") if turn.project.toolsets else None
    )
    if overrides and overrides.extra_tools and not turn.parent:
        turn.tools = {**turn.tools, **{tool.name: tool for tool in overrides.extra_tools}}
    if turn.project.parts.get("subagents"):
        delegate = delegation_tool(turn, run_turn)
        turn.tools = {**turn.tools, delegate.name: delegate}
    turn.instructions, turn.prompt_id = await host.prompts.of(turn.project, turn.tools, turn.log.session.as_of)
    if isinstance(turn.model, Engine):
        join_engine(turn, turn.model)
    if turn.state.in_step:
        turn.abandon_step(CUT_OFF)


async def _advance(turn: Turn) -> None:
    state = turn.state
    while True:
        if state.calls and not await run_actions(turn):
            if not turn.is_over:
                turn.log.append("session.waiting", {})
            return
        is_last = state.steps >= turn.agent.max_steps
        for nudge in list(state.nudges):
            turn.append("nudge.delivered", {"text": nudge.message.text})
        if state.answer is not None and _accept(turn, state.answer):
            return
        turn.check_limits()
        if is_last and not state.notes["max_steps"]:
            turn.append("nudge.delivered", {"text": LAST_STEP, "cause": "max_steps"})
        # An engine works on the session's files during its steps.
        async with nullcontext() if turn.compacts else turn.host.files_of(turn.log.session):
            await _step_within_context(turn, may_call_tools=not is_last)


async def _step_within_context(turn: Turn, *, may_call_tools: bool) -> None:
    if turn.compacts and turn.log.state.history.tokens > turn.agent.compact_at_tokens:
        await compact(turn, overflowed=False)
    try:
        await run_step(turn, may_call_tools=may_call_tools)
    except ContextOverflowError:
        if not await compact(turn, overflowed=True):
            raise
        await run_step(turn, may_call_tools=may_call_tools)


def _accept(turn: Turn, answer: str) -> bool:
    """Complete the turn, or tell the model what is wrong with its answer."""
    outcome: dict[str, object] = {"text": answer}
    if turn.state.notes["max_steps"]:
        if not answer:
            raise TurnLimitError(f"The model gave no answer within {turn.agent.max_steps} steps (max_steps).")
        outcome["stopReason"] = "max_steps"
    if turn.agent.output is not None:
        try:
            outcome["output"] = read_output(answer, turn.agent.output)
        except InvalidError as error:
            if turn.state.notes["output"] >= OUTPUT_RETRIES:
                raise InvalidError(f"The answer does not fit the agent's output type: {error}") from None
            note = f"Your answer does not fit the schema: {error}. Answer again, with only the JSON."
            turn.append("nudge.delivered", {"text": note, "cause": "output"})
            return False
    if not turn.is_over:
        complete_turn(turn.log, turn.state, **outcome)
    return True
