"""Keeps an answer small enough for a model to read."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import msgspec

MAX_ANSWER_BYTES = 64_000
MAX_FIELD_CHARS = 4000
_MAX_DEPTH = 32


def bounded(value: Any, budget: int = MAX_ANSWER_BYTES) -> tuple[Any, bool]:
    """JSON data within `budget` bytes, and whether it was cut. Long texts go first, then the ends of lists."""
    if _size(value) <= budget:
        return value, False
    for chars, items in ((budget // 2, 1000), (MAX_FIELD_CHARS, 1000), (500, 200), (200, 50), (200, 10), (100, 3)):
        if _size(smaller := _cut(value, chars, items, _MAX_DEPTH)) <= budget:
            return smaller, True
    return _cut(msgspec.json.encode(value).decode(), budget // 8, 0, 0), True


def page(items: Iterable[Any], limit: int) -> list[Any]:
    """The first items that fit an answer, each cut short if it must be, so that a cursor skips nothing."""
    taken, room = [], MAX_ANSWER_BYTES - 2000
    for item in islice(items, limit):
        item = bounded(item, MAX_ANSWER_BYTES // 4)[0]
        if (room := room - _size(item) - 1) < 0:
            break
        taken.append(item)
    return taken


def _size(value: Any) -> int:
    return len(msgspec.json.encode(value))


def _cut(value: Any, chars: int, items: int, depth: int) -> Any:
    if isinstance(value, str) and len(value) > chars:
        # Both ends stay, as a traceback's last lines matter most.
        return f"{value[: chars // 2]} [{len(value) - chars:,} characters cut] {value[-chars // 2 :]}"
    if isinstance(value, list | dict) and not depth:
        return "[cut]"
    if isinstance(value, list):
        rest = [f"[{len(value) - items:,} items cut]"] if len(value) > items else []
        return [_cut(item, chars, items, depth - 1) for item in value[:items]] + rest
    if isinstance(value, dict):
        return {key: _cut(item, chars, items, depth - 1) for key, item in islice(value.items(), max(items, 30))}
    return value
