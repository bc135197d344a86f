"""The tool calls of one step: their order, their approvals and their results."""

import asyncio
from difflib import get_close_matches
from functools import partial
from itertools import groupby
from typing import Any

from attrs import evolve

from bdk.errors import BdkError, InvalidError
from bdk.models import ToolCall
from bdk.text import shorten
from bdk.tools import Tool
from bdk_runtime.context import RunContext
from bdk_runtime.sessions.ending import OUTCOME_UNKNOWN
from bdk_runtime.sessions.history import as_text
from bdk_runtime.turns.images import record_result
from bdk_runtime.turns.invoking import DRY_RUN, Outcome, Parked, invoke, is_stubbed, parse_arguments
from bdk_runtime.turns.turn import Turn


async def run_actions(turn: Turn) -> bool:
    """Give every call its result. Returns false if one has to wait for a person."""
    await turn.log.stored()
    state = turn.state
    while True:
        answered = len(state.verdicts)
        if await _run_in_order(turn):
            turn.append("actions.completed", {})
            return True
        if len(state.verdicts) == answered:
            break
    for call in state.calls:  # Ask about the later calls too, so that a person can answer them all at once.
        if call.call_id not in state.results and isinstance(checked := _check(turn, call), tuple):
            _is_waiting(turn, call, checked[0])
    return False


async def _run_in_order(turn: Turn) -> bool:
    """Neighbouring reads run together; anything else runs alone, in the order that the model gave."""

    def is_read(call: ToolCall) -> bool:
        return call.tool_name not in turn.tools or turn.tools[call.tool_name].effect == "read"

    open_calls = [call for call in turn.state.calls if call.call_id not in turn.state.results]
    for are_reads, neighbours in groupby(open_calls, is_read):
        calls = list(neighbours)
        if are_reads and len(calls) > 1:
            if not all(await asyncio.gather(*(_settle(turn, call) for call in calls))):
                return False
            continue
        for call in calls:
            if not await _settle(turn, call):
                return False
    return True


async def _settle(turn: Turn, call: ToolCall) -> bool:
    outcome = _check(turn, call)
    if isinstance(outcome, tuple):
        tool, arguments = outcome
        if _is_waiting(turn, call, tool):
            return False
        try:
            outcome = await _fit(turn, await _run(turn, call, tool, arguments))
        except Parked:
            return False
    record_result(turn, call.call_id, call.tool_name, outcome)
    return True


def _check(turn: Turn, call: ToolCall) -> Outcome | tuple[Tool, Any]:
    """The result of a call that is not to run, or else the tool and its arguments."""
    if call.call_id in turn.state.started:
        return Outcome(f"The process ended during this call. {OUTCOME_UNKNOWN}", is_error=True)
    if (tool := turn.tools.get(call.tool_name)) is None:
        names = ", ".join(get_close_matches(call.tool_name[:100], turn.tools, n=20, cutoff=0)) or "none"
        return Outcome(f"There is no tool {shorten(call.tool_name)!r}. The nearest are: {names}.", is_error=True)
    try:
        arguments = parse_arguments(tool, call.args)
    except InvalidError as error:
        return Outcome(error.message, is_error=True)
    verdict = turn.state.verdicts.get(call.call_id)
    if verdict and not verdict["approved"]:
        return Outcome(
            f"A person refused this call, so it did not run. {verdict.get('reason', '')}".rstrip(), is_error=True
        )
    if is_stubbed(tool, turn.log.session) and not _stand_in(turn, tool):
        return DRY_RUN
    return tool, arguments


def _is_waiting(turn: Turn, call: ToolCall, tool: Tool) -> bool:
    """Ask for an approval if the call needs one and has none."""
    state = turn.state
    if call.call_id in state.approvals:
        return True
    if tool.needs_approval and call.call_id not in state.verdicts:
        turn.append("approval.requested", {"callId": call.call_id, "toolName": call.tool_name, "args": call.args})
        return True
    return False


def _stand_in(turn: Turn, tool: Tool) -> Any:
    return turn.log.overrides.tools.get(tool.name) if turn.log.overrides else None


async def _run(turn: Turn, call: ToolCall, tool: Tool, arguments: Any) -> Outcome:
    async def record(kind: str, data: dict[str, Any]) -> None:
        if not turn.is_over:
            turn.append(kind, data)
            await turn.log.stored()

    session, overrides = turn.log.session, turn.log.overrides
    if overrides and overrides.clock and not session.as_of:
        session = evolve(session, as_of=overrides.clock)
    context = RunContext(turn.host, session, call.call_id, record)
    if stand_in := _stand_in(turn, tool):
        return evolve(await invoke(tool, partial(stand_in, call.args), context), stubbed=True)
    if tool.effect == "write":
        turn.append("action.started", {"callId": call.call_id, "toolName": call.tool_name})
        await turn.log.stored()
    async with turn.host.files_of(session):
        return await invoke(tool, partial(tool.run, arguments, context), context)


async def _fit(turn: Turn, outcome: Outcome) -> Outcome:
    """Keep an output that is too long for the model in a file, and show its start and end."""
    text, limit, session = as_text(outcome.output), turn.agent.max_tool_output_chars, turn.log.session
    if len(text) <= limit:
        return outcome
    try:
        path = await turn.host.workspaces.spill(session.root_id or session.session_id, text)
        place = f"The whole output is in the workspace file {path}."
    except (OSError, BdkError) as error:
        place = f"The whole output could not be kept: {error}"
    note = f"\n[{len(text) - limit:,} of {len(text):,} characters are left out here. {place}]\n"
    return evolve(outcome, output=text[: limit - limit // 4] + note + text[len(text) - limit // 4 :])
