"""One step: a model call, tried again when that may help."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import msgspec

from bdk.backoff import pause_after
from bdk.clock import new_id
from bdk.errors import describe
from bdk.models import AssistantMessage, ModelError, ModelRequest, ToolCall
from bdk.schema import is_nested_beyond
from bdk.text import encodable
from bdk_runtime.context import MAX_NESTING
from bdk_runtime.turns.deltas import DeltaWriter
from bdk_runtime.turns.images import messages_with_images
from bdk_runtime.turns.turn import Turn

T = TypeVar("T")

ATTEMPTS = 5
MAX_RETRY_AFTER = 120.0
CUT_OFF = "The process ended during this step."

logger = logging.getLogger("bdk.runtime")


class _ImagesRefusedError(Exception):
    """The step may work without the tools' images."""


async def with_retries(attempt: Callable[[], Awaitable[T]]) -> T:
    for failures in range(1, ATTEMPTS):
        try:
            return await attempt()
        except ModelError as error:
            if not error.retryable or (error.retry_after or 0) > MAX_RETRY_AFTER:
                raise
            pause = pause_after(failures, 0.5, 4) if error.retry_after is None else error.retry_after
            logger.info("Calling the model again in %.1f s: %s", pause, error)
        await asyncio.sleep(pause)
    return await attempt()


async def run_step(turn: Turn, *, may_call_tools: bool) -> None:
    turn.log.state.history.check_pairing()
    request = ModelRequest(
        instructions=turn.instructions,
        messages=await messages_with_images(turn),
        tools=tuple(turn.tools.values()),
        may_call_tools=may_call_tools,
        options=turn.agent.model_options,
    )
    try:
        await with_retries(partial(_attempt, turn, request))
    except _ImagesRefusedError:
        await run_step(turn, may_call_tools=may_call_tools)


async def _attempt(turn: Turn, request: ModelRequest) -> None:
    turn.start_step()
    await turn.log.stored()
    deltas, started = DeltaWriter(turn), time.monotonic()
    try:
        try:
            reply = await turn.model.respond(request, deltas)
        finally:
            deltas.flush()
    except ModelError as error:
        turn.meter.add_unfinished(error.partial)
        # Providers have no common word for this refusal. An engine's step may have acted, and is never repeated.
        if error.is_refusal and turn.log.state.history.images and not turn.state.hides_images and turn.compacts:
            turn.append("step.abandoned", {"reason": describe(error), "imagesRefused": True})
            raise _ImagesRefusedError from None
        turn.abandon_step(describe(error))
        raise
    except asyncio.CancelledError:
        # A shutdown. An engine's step has no meter and stays open, by which the next process knows not to repeat it.
        if not turn.is_over and (billed := turn.meter.as_data()):
            turn.append("step.abandoned", {"reason": CUT_OFF, **billed})
        raise
    turn.meter.add(reply)
    message = reply.message
    if message.calls or message.native:
        _require_json(message)
    if message.reasoning:
        turn.append("reasoning.completed", {"text": encodable(message.reasoning)})
    if message.text:
        turn.append("message.completed", {"text": encodable(message.text)})
    if message.calls and request.may_call_tools:
        turn.append("actions.requested", {"calls": _with_unique_ids(message.calls, turn.log.state.call_ids)})
    data = {
        "step": turn.state.steps + 1,
        "durationMs": round((time.monotonic() - started) * 1000),
        **turn.meter.as_data(),
    }
    if message.native and (request.may_call_tools or not message.calls):
        data["native"] = message.native
    turn.append("step.completed", data)


def _require_json(message: AssistantMessage) -> None:
    """Found only by the store, this would look like a failed write, and the step would be paid for again."""
    try:
        msgspec.json.encode((message.calls, message.native))
    except RecursionError:
        pass  # Such arguments are replaced, and the model is told.
    except (TypeError, ValueError, OverflowError) as error:
        raise ModelError(f"The model's reply has no JSON form: {describe(error)}") from None


def _with_unique_ids(calls: Sequence[ToolCall], used: set[str]) -> list[dict[str, Any]]:
    """Some servers number each reply's calls from zero, and others refuse a history in which an id repeats."""
    unique: dict[str, dict[str, Any]] = {}
    for call in calls:
        is_free = call.call_id and call.call_id not in used and call.call_id not in unique
        call_id = call.call_id if is_free else new_id("call")
        args = f"(nested over {MAX_NESTING} levels deep)" if is_nested_beyond(call.args, MAX_NESTING) else call.args
        unique[call_id] = {"callId": call_id, "toolName": call.tool_name, "args": args}
    return list(unique.values())
