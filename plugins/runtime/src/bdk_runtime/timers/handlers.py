"""Runs an author's schedule and reminder handlers."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from bdk.errors import BdkError, describe
from bdk.threads import call

TIMEOUT = 1800.0

log = logging.getLogger("bdk.timers")


class HandlerError(BdkError):
    default_code = "handler_failed"


async def run_handler(label: str, handler: Callable[..., Any], *arguments: object) -> str | None:
    """The prompt that it returned, if any. A failure is logged, and raised as `HandlerError`."""
    try:
        async with asyncio.timeout(TIMEOUT):
            prompt = await call(handler, *arguments)
        if prompt is not None and not isinstance(prompt, str):
            raise TypeError(f"it must return a prompt or None, not {type(prompt).__name__}")
    except Exception as error:
        log.exception("The %s failed.", label)
        raise HandlerError(f"The {label} failed: {describe(error)}") from error
    return prompt if prompt and prompt.strip() else None
