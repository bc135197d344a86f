"""A tool call made by a caller rather than by the model."""

from functools import partial
from typing import TYPE_CHECKING, Any

from bdk.clock import new_id
from bdk.errors import ForbiddenError, InvalidError, NotFoundError
from bdk.sessions import Caller, Session
from bdk.target import ToolOutcome
from bdk.text import shorten
from bdk.tools import Tool
from bdk_runtime.context import RunContext, loggable
from bdk_runtime.loading.explain import suggest
from bdk_runtime.sessions.requests import Record
from bdk_runtime.turns.invoking import DRY_RUN, Outcome, invoke, is_stubbed, parse_arguments

if TYPE_CHECKING:
    from bdk_runtime.host import AgentHost


async def call_directly(
    host: "AgentHost", caller: Caller, name: str, given: Any, session: Session | None, *, approved: bool
) -> ToolOutcome:
    tool = host.project.tools.get(name) or (await host.tools(host.project, session)).get(name)
    if tool is None:
        hint = suggest(shorten(name), host.project.tools) or "bdk info lists its tools."
        raise NotFoundError(f"The agent has no tool {shorten(name)!r}. {hint}", code="unknown_tool")
    try:
        given = loggable(given)
        arguments = parse_arguments(tool, given)
    except (InvalidError, ValueError, RecursionError) as error:
        raise InvalidError(str(error), code="invalid_tool_input") from None
    if tool.needs_approval and not (approved and caller.is_operator):
        message = f"{name} needs approval. Only the operator can call it directly, and must say that it is approved."
        raise ForbiddenError(message, code="approval_required")
    call_id = new_id("call")
    if session is None:
        outcome = await _call_alone(host, caller, tool, arguments, call_id)
    else:
        outcome = await _call_in_session(host, session, tool, given, arguments, call_id)
    return ToolOutcome(
        tool_name=name,
        call_id=call_id,
        is_error=outcome.is_error,
        result=outcome.output,
        duration_ms=outcome.duration_ms,
    )


async def _call_alone(host: "AgentHost", caller: Caller, tool: Tool, arguments: Any, call_id: str) -> Outcome:
    """The call gets a workspace that lasts as long as it does."""
    context = RunContext(host, None, call_id, caller=caller)
    try:
        return await invoke(tool, partial(tool.run, arguments, context), context)
    finally:
        await context.tidy()


async def _call_in_session(
    host: "AgentHost", session: Session, tool: Tool, given: Any, arguments: Any, call_id: str
) -> Outcome:
    async def record(kind: str, data: dict[str, Any], *, needs_idle: bool = False) -> None:
        await host.desk.submit(Record(session.session_id, kind, data, needs_idle))

    calls = [{"callId": call_id, "toolName": tool.name, "args": given}]
    await record("actions.requested", {"calls": calls}, needs_idle=tool.effect != "read")
    context = RunContext(host, session, call_id, record)
    outcome = DRY_RUN
    if not is_stubbed(tool, session):
        async with host.files_of(session):
            outcome = await invoke(tool, partial(tool.run, arguments, context), context)
    await record("action.result", outcome.as_event(call_id, tool.name))
    return outcome
