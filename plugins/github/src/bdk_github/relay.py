"""Takes deliveries from the output of `gh webhook forward`.

With `--url`, gh would need a listener that signs whatever reaches it, at an address that any process list shows.
"""

import asyncio
import os
import re
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress

from bdk.channels.web import MAX_BODY_BYTES
from bdk.errors import TooLargeError
from bdk.processes import end
from bdk_github import gh

_ANNOUNCEMENT = re.compile(r'\[LOG] received event "(.*)"\s*')


async def relay(command: list[str], take: Callable[[str, bytes], Awaitable[None]], show: Callable[[str], None]) -> str:
    """Run gh until it ends, and give `take` each event's name and body. Returns the end of what else it said.

    For each delivery, gh names the event on stderr, and prints the body as one line on stdout.
    """
    pipe, null = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    # gh runs the extension as a child, so the whole group has to be ended.
    process = await asyncio.create_subprocess_exec(
        *command,
        env=gh.environment(),
        stdin=null,
        stdout=pipe,
        stderr=pipe,
        limit=MAX_BODY_BYTES,
        start_new_session=True,
    )
    assert process.stdout
    assert process.stderr
    said = ""
    try:
        async for raw in process.stderr:
            line = raw.decode(errors="replace")
            if not (announced := _ANNOUNCEMENT.fullmatch(line)):
                show(line)
                said = (said + line)[-4096:]
            elif body := await _next_body(process.stdout):
                await take(announced[1], body)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        with suppress(TimeoutError):
            await asyncio.wait_for(process.communicate(), 5)
        await end(process)
    return said


async def _next_body(output: asyncio.StreamReader) -> bytes | None:
    """`None` if gh ended halfway."""
    try:
        while not (body := (await output.readuntil()).strip()):
            pass
    except asyncio.IncompleteReadError:
        return None
    except asyncio.LimitOverrunError:
        raise TooLargeError(f"gh printed a delivery of over {MAX_BODY_BYTES // 2**20} MiB.") from None
    return body
