"""Runs other programs, and ends them.

A `group` is a program and all that it starts. It needs `start_new_session=True`, which also takes away the terminal.
"""

import asyncio
import os
import signal
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path


async def capture(
    argv: Sequence[str | Path], *, cwd: Path | None = None, env: Mapping[str, str] | None = None, group: bool = False
) -> tuple[int, str, str]:
    """The exit status, stdout and stderr. Cancelling this ends the program."""
    process = await asyncio.create_subprocess_exec(
        *argv, cwd=cwd, env=env, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, start_new_session=group
    )
    try:
        output, errors = await process.communicate()
    except BaseException:
        # asyncio also waits for the pipes, which the program's own children may hold open. It has no public way out.
        process._transport.close()  # type: ignore[attr-defined]
        await end(process, group=group)
        raise
    return await process.wait(), output.decode(errors="replace"), errors.decode(errors="replace")


async def end(process: Process, *, grace: float = 0, group: bool = False) -> None:
    """Kill the program, and wait until it is gone. With `grace`, it first gets SIGTERM and that many seconds."""
    try:
        if grace:
            with suppress(ProcessLookupError, TimeoutError):
                signal_group(process.pid, signal.SIGTERM) if group else process.terminate()
                await asyncio.wait_for(process.wait(), grace)
    finally:
        with suppress(ProcessLookupError):
            signal_group(process.pid, signal.SIGKILL) if group else process.kill()
    await process.wait()


def signal_group(leader: int, number: int) -> None:
    # macOS refuses to signal a group of which only zombies are left.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)
