"""Edits `.env.local`."""

import io
from pathlib import Path

from dotenv.parser import parse_stream

from bdk.private_files import write_private


def set_variables(file: Path, values: dict[str, str]) -> None:
    """Every other line stays byte for byte. The values must need no quotes."""
    saved = file.read_bytes().decode() if file.exists() else ""
    text = saved.removeprefix("\ufeff")
    newline = "\r\n" if "\r\n" in text else "\n"
    result, missing = saved.removesuffix(text), dict(values)
    for key, _, (source, _), _ in parse_stream(io.StringIO(text, newline="")):
        if key is not None and key in values:
            before = source[: source.index(key)].removesuffix("'")  # A name may be in quotes.
            source = f"{before}{key}={values[key]}{newline}"
            missing.pop(key, None)
        result += source
    if missing and text and not result.endswith("\n"):
        result += newline
    write_private(file, result + "".join(f"{key}={value}{newline}" for key, value in missing.items()))
