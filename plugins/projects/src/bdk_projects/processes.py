"""Runs another program to its end."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE


async def capture(
    argv: Sequence[str | Path], *, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> tuple[int, str, str]:
    """The exit status, stdout and stderr. Cancelling this ends the program."""
    process = await asyncio.create_subprocess_exec(*argv, cwd=cwd, env=env, stdin=DEVNULL, stdout=PIPE, stderr=PIPE)
    try:
        output, errors = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
        status = await process.wait()
    return status, output.decode(errors="replace"), errors.decode(errors="replace")
