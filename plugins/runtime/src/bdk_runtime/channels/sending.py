"""Sending for callers that have nobody to pass a refusal on to."""

import asyncio
import time

from bdk.channels.errors import RetryLaterError
from bdk.errors import OverloadedError
from bdk.host import Host, Origin
from bdk.sessions import Receipt, Send
from bdk.store import Change

PATIENCE_SECONDS = 30.0


async def send_when_admitted(
    host: Host, request: Send, origin: Origin, *also: Change, patience: float = PATIENCE_SECONDS
) -> Receipt:
    """Waits while the agent is too busy, but not for ever: one full session must not hold up other lanes."""
    deadline = time.monotonic() + patience
    while True:
        try:
            return await host.send(request, origin, *also)
        except OverloadedError as error:
            if time.monotonic() > deadline:
                raise RetryLaterError(error.message, after=2 * PATIENCE_SECONDS) from None
        await asyncio.sleep(0.25)
