"""Runs another program to its end."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE

from bdk.errors import BdkError
from bdk.text import shorten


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


async def output_of(argv: Sequence[str | Path], *, cwd: Path, env: Mapping[str, str] | None = None) -> str:
    """Stdout. Raises `BdkError`, with the end of what the program said, if it fails."""
    try:
        status, output, errors = await capture(argv, cwd=cwd, env=env)
    except OSError as error:
        raise BdkError(f"Cannot run {argv[0]}: {error.strerror}.") from None
    if status:
        raise BdkError(f"{Path(argv[0]).name} failed: {shorten((errors or output)[-600:], 600)}")
    return output
