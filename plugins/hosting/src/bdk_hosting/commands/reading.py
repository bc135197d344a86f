"""Secret values, from a hidden prompt, a pipe or a file."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bdk.cli.command import Command
from bdk.errors import InvalidError, UsageError
from bdk_hosting import rules

_MAX_INPUT_BYTES = 2 * rules.MAX_SECRETS * rules.MAX_SECRET_BYTES


async def read_values(command: Command[Any], names: Sequence[str]) -> dict[str, str]:
    """On a terminal, a prompt for each name. Otherwise one line of stdin for each."""
    if os.isatty(0):
        values = [await command.ask(f"{name}:", secret=True) for name in names]
    else:
        text = _decode(sys.stdin.buffer.read(_MAX_INPUT_BYTES), "The input")
        values = [line for line in text.split("\n") if line.strip()]
        if len(values) != len(names):
            raise UsageError(
                f"Expected one line of input for each of {', '.join(names)}, and got {len(values)}. "
                "For a value of several lines, bdk secrets set has --from-file."
            )
    return {name: rules.secret_value(name, value) for name, value in zip(names, values, strict=True)}


def read_file(name: str, path: Path) -> str:
    """A value of one line loses the newline that editors add."""
    try:
        with path.open("rb") as file:
            text = _decode(file.read(_MAX_INPUT_BYTES), str(path))
    except OSError as error:
        raise InvalidError(f"Cannot read {path}: {error.strerror}.") from None
    line = text.rstrip("\n")
    return rules.secret_value(name, text if "\n" in line else line)


def _decode(data: bytes, what: str) -> str:
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise InvalidError(f"{what} is not UTF-8 text. Encode it, as base64 for example.") from None
