"""Runs another program to its end."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from bdk.errors import BdkError
from bdk.processes import capture
from bdk.text import shorten


async def output_of(argv: Sequence[str | Path], *, cwd: Path, env: Mapping[str, str] | None = None) -> str:
    """Stdout. Raises `BdkError`, with the end of what the program said, if it fails."""
    try:
        status, output, errors = await capture(argv, cwd=cwd, env=env)
    except OSError as error:
        raise BdkError(f"Cannot run {argv[0]}: {error.strerror}.") from None
    if status:
        raise BdkError(f"{Path(argv[0]).name} failed: {shorten(errors or output, 600, keep_end=True)}")
    return output
