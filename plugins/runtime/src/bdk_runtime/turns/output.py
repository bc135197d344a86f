"""Answers as data."""

import re
from typing import Any

import msgspec

from bdk.errors import InvalidError
from bdk.schema import parse, schema_of
from bdk_runtime.context import loggable
from bdk_runtime.sessions.history import as_text

_FENCED = re.compile(r"^```\w*[ \r]*\n(.*?)\n```", re.DOTALL | re.MULTILINE)


def output_instructions(kind: Any) -> str:
    return f"Give your final answer as JSON that fits this schema, and nothing else:\n{as_text(schema_of(kind))}"


def read_output(answer: str, kind: Any) -> Any:
    """The answer as JSON data that fits `kind`. Raises `InvalidError`."""
    fenced = _FENCED.search(answer)
    try:
        data = msgspec.json.decode(fenced[1] if fenced else answer)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidError(str(error)) from None
    return loggable(parse(data, kind))
