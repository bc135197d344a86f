"""What a value may be expected to be."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from attrs import frozen

from bdk.errors import InvalidError
from bdk.schema import parse, plain
from bdk.text import shorten

SHOWN_CHARS = 400


def show(value: object) -> str:
    return shorten(getattr(value, "__name__", "") or repr(value), SHOWN_CHARS)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(plain(value), ensure_ascii=False)


def fits(actual: Any, wanted: Any) -> bool:
    """A dict matches in part, a pattern is searched for, and a function is asked."""
    if isinstance(wanted, re.Pattern):
        return bool(wanted.search(as_text(actual)))
    if isinstance(wanted, Expectation):
        return wanted.measure(actual) >= 1
    if isinstance(wanted, Mapping):
        return isinstance(actual, Mapping) and all(key in actual and fits(actual[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list | tuple):
        return isinstance(actual, list | tuple) and len(actual) == len(wanted) and all(map(fits, actual, wanted))
    if isinstance(wanted, type):
        return isinstance(actual, wanted)
    if callable(wanted):
        return holds(wanted, actual)
    return bool(actual == wanted) and isinstance(actual, bool) == isinstance(wanted, bool)


def holds(predicate: Callable[[Any], object], value: object) -> bool:
    outcome = predicate(value)
    if hasattr(outcome, "__await__"):
        raise TypeError("a predicate must be a plain function, not an async one")
    if isinstance(outcome, Iterator):
        raise TypeError("a predicate gave an iterator, which is always true: put any() or all() around it")
    return bool(outcome)


@frozen
class Expectation:
    name: str
    measure: Callable[[Any], float]
    soft: bool = False

    def __repr__(self) -> str:
        return self.name

    def __bool__(self) -> bool:
        raise TypeError(f"write t.check(value, {self.name})")


def includes(part: object, *, ignore_case: bool = False) -> Expectation:
    """Text has this part or pattern, or a list has such an item."""
    if part is None or part == "":
        raise ValueError("includes() was given nothing to look for")

    if ignore_case and isinstance(part, re.Pattern):
        part = re.compile(part.pattern, part.flags | re.IGNORECASE)

    def folded(value: Any) -> Any:
        return value.casefold() if ignore_case and isinstance(value, str) else value

    def measure(value: Any) -> bool:
        if isinstance(value, list | tuple | set):
            return any(fits(folded(item), folded(part)) for item in value)
        if isinstance(part, re.Pattern):
            return fits(value, part)
        return folded(as_text(part)) in folded(as_text(value))

    return Expectation(f"includes({show(part)})", measure)


def equals(expected: object) -> Expectation:
    return Expectation(f"equals({show(expected)})", lambda value: bool(value == expected))


def matches(shape: Any) -> Expectation:
    """Text has this regular expression, data has this part, or a value (or its JSON text) is of this type."""

    def measure(value: Any) -> bool:
        if isinstance(shape, str | re.Pattern):
            return fits(value, re.compile(shape))
        try:
            data = json.loads(value) if isinstance(value, str) and shape is not str else value
            if isinstance(shape, Mapping | list):
                return fits(data, shape)
            parse(data, shape)
        except (InvalidError, json.JSONDecodeError):
            return False
        return True

    return Expectation(f"matches({show(shape)})", measure)


def satisfies(predicate: Callable[[Any], object], label: str | None = None) -> Expectation:
    return Expectation(f"satisfies({label or show(predicate)})", lambda value: holds(predicate, value))


def similarity(expected: str) -> Expectation:
    """One less the share of characters to edit, whatever the letter case and spacing. Soft unless told otherwise."""
    from rapidfuzz.distance import Levenshtein

    def tidy(value: object) -> str:
        return " ".join(as_text(value).casefold().split())

    def measure(value: Any) -> float:
        return Levenshtein.normalized_similarity(tidy(value), tidy(expected))

    return Expectation(f"similarity({show(expected)})", measure, soft=True)
