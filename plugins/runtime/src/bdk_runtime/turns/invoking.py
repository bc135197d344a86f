"""Runs one tool so that, whatever it does, there is a result."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from attrs import evolve, frozen

from bdk.errors import BdkError, InvalidError, ToolError, describe
from bdk.sessions import Session
from bdk.text import encodable
from bdk.tools import Tool, WithImages
from bdk_runtime.background import NO_FAILURES
from bdk_runtime.context import RunContext, loggable
from bdk_runtime.sessions.ending import OUTCOME_UNKNOWN

logger = logging.getLogger("bdk.tools")


@frozen
class Outcome:
    output: Any
    is_error: bool = False
    duration_ms: int = 0
    stubbed: bool = False
    images: Sequence[bytes] = ()

    def as_event(self, call_id: str, tool_name: str) -> dict[str, Any]:
        data = {
            "callId": call_id,
            "toolName": tool_name,
            "output": self.output,
            "isError": self.is_error,
            "durationMs": self.duration_ms,
        }
        return data | {"stubbed": True} if self.stubbed else data


class Parked(Exception):  # noqa: N818
    """The call cannot go on until a person answers."""


DRY_RUN = Outcome("This is a dry run, so the tool was not run. Go on as if it had succeeded.", stubbed=True)


def is_stubbed(tool: Tool, session: Session | None) -> bool:
    return session is not None and session.dry_run and tool.effect != "read"


def parse_arguments(tool: Tool, arguments: Any) -> Any:
    """Raises `InvalidError`."""
    if not isinstance(arguments, dict):
        raise InvalidError(f"The arguments of {tool.name} must be a JSON object.")
    try:
        return tool.parse(arguments)
    except Exception as error:  # An author's own validators run here.
        raise InvalidError(encodable(f"Invalid arguments for {tool.name}: {describe(error)}")) from None


async def invoke(tool: Tool, work: Callable[[], Awaitable[object]], context: RunContext) -> Outcome:
    """The tool gets a task of its own, so that one which ignores cancellation holds up nothing."""
    started = time.monotonic()
    task = asyncio.create_task(_guarded(tool, partial(context.lend, f"The tool {tool.name}", work)))
    try:
        await asyncio.wait([task], timeout=tool.timeout)
    finally:
        if is_unfinished := not task.done():
            context.cancelled.set()
            task.cancel()
        elif not task.cancelled():
            task.exception()  # Otherwise asyncio logs a `Parked` that came just as the turn was stopped.
    if is_unfinished or task.cancelled():
        cause = f"timed out after {tool.timeout:g} s" if is_unfinished else "was cancelled"
        outcome = Outcome(f"{tool.name} {cause}. {OUTCOME_UNKNOWN if tool.effect == 'write' else ''}".rstrip(), True)
    else:
        outcome = task.result()
    return evolve(outcome, duration_ms=round((time.monotonic() - started) * 1000))


async def _guarded(tool: Tool, work: Callable[[], Awaitable[object]]) -> Outcome:
    try:
        result = await work()
    except (Parked, asyncio.CancelledError, *NO_FAILURES):
        raise
    except BaseException as error:
        if not isinstance(error, ToolError | BdkError):
            logger.warning("The tool %s failed: %s", tool.name, describe(error), exc_info=True)
        return Outcome(encodable(describe(error)), is_error=True)
    value, images = (result.value, result.images) if isinstance(result, WithImages) else (result, ())
    try:
        return Outcome(encodable(value) if isinstance(value, str) else loggable(value), images=images)
    except Exception as error:
        return Outcome(encodable(f"{tool.name} ran, but its result has no JSON form: {describe(error)}"), is_error=True)
