"""Sets one member of a JSON file that may have comments, and leaves every other byte as it is."""

import json
import re
from typing import Any

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?(?:\*/|\Z)|\A\ufeff)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*[\]}}])")
_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


def loads(text: str) -> Any:
    """Raises `ValueError`."""
    return json.loads(_strict(text).rstrip() or "{}")


def with_member(text: str, section: str, name: str, value: object) -> str:
    """`text` with `value` at `[section][name]`. `text` must be blank, or an object whose `section`, if any, is one."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if not _strict(text).strip():
        text += (newline if text.strip("\ufeff") else "") + "{}" + newline
    strict = _strict(text)
    indent = found[1] if (found := re.search(r'^([ \t]+)"', strict, re.MULTILINE)) else "  "
    start, depth = strict.index("{"), 1
    members, end = _members(strict, start)
    if section in members:
        start, depth = members[section][0], 2
        members, end = _members(strict, start)
    else:
        name, value = section, {name: value}
    margin = newline + indent * depth
    encoded = json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", margin)
    if name in members:
        return text[: members[name][0]] + encoded + text[members[name][1] :]
    # First among the members, so that no comma or comment of theirs has to move.
    after = "," if members else "" if "\n" in text[start:end] else newline + indent * (depth - 1)
    return f"{text[: start + 1]}{margin}{json.dumps(name, ensure_ascii=False)}: {encoded}{after}{text[start + 1 :]}"


def _strict(text: str) -> str:
    """Plain JSON with everything at the same position."""
    for pattern in (_COMMENT, _TRAILING_COMMA):
        text = pattern.sub(lambda match: re.sub(r"[^\n]", " ", match[0]) if match[1] else match[0], text)
    return text


def _members(strict: str, start: int) -> tuple[dict[str, tuple[int, int]], int]:
    """Where each value of the object at `start` begins and ends, and where the object closes."""
    spans = {}
    position = _skip(strict, start + 1)
    while strict[position] != "}":
        key, position = _DECODER.raw_decode(strict, position)
        begin = _skip(strict, position)
        spans[key] = (begin, _DECODER.raw_decode(strict, begin)[1])
        position = _skip(strict, spans[key][1])
    return spans, position


def _skip(strict: str, position: int) -> int:
    match = _BETWEEN.match(strict, position)
    return match.end() if match else position
