"""The `@on` decorator of `bot/hooks/`."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from bdk.events import EVENT_TYPES
from bdk.tools import mark_on

Function = TypeVar("Function", bound=Callable[..., Any])


def on(*patterns: str) -> Callable[[Function], Function]:
    """Call a function with `(event, ctx)` for each event of these types. `"turn.*"` and `"*"` match several."""
    if not patterns or not all(isinstance(pattern, str) for pattern in patterns):
        raise TypeError('@on needs event types, as in @on("turn.completed")')
    types: set[str] = set()
    for pattern in patterns:
        matches = {name for name in EVENT_TYPES if fnmatchcase(name, pattern)}
        if not matches:
            raise ValueError(f"no event type matches {pattern!r}; the types are {', '.join(EVENT_TYPES)}")
        types |= matches

    def mark(function: Function) -> Function:
        function.__bdk_events__ = observed_types(function) | types  # type: ignore[attr-defined]
        return function

    return mark


def observed_types(value: object) -> frozenset[str]:
    """The event types that `@on` marked `value` with."""
    types = mark_on(value, "__bdk_events__")
    return types if isinstance(types, frozenset) else frozenset()
