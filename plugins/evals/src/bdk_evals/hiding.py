"""Reports end up in CI logs and repositories, so secrets are taken out of them. Assertions see the real text."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from attrs import evolve
from msgspec.structs import replace

from bdk.events import DELTAS, Event
from bdk.trajectory import CallSummary
from bdk_evals.results import AssertionResult, RunResult

Hide = Callable[[str], str]
T = TypeVar("T", RunResult, AssertionResult, CallSummary)


def in_strings(value: Any, change: Hide) -> Any:
    if isinstance(value, dict):
        return {change(key): in_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [in_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def hidden_result(result: RunResult, hide: Hide) -> RunResult:
    def hidden(record: T, *fields: str) -> T:
        return evolve(record, **{field: in_strings(getattr(record, field), hide) for field in fields})

    return evolve(
        hidden(result, "error", "skip_reason", "inputs", "final_text", "logs"),
        assertions=[hidden(each, "name", "message") for each in result.assertions],
        tool_calls=[hidden(each, "args", "output") for each in result.tool_calls],
    )


def hidden_trace(events: Iterable[Event], hide: Hide) -> list[Event]:
    """Without deltas, which may each hold a piece of a secret. The completed message has their text."""
    return [replace(event, data=in_strings(event.data, hide)) for event in events if event.type not in DELTAS]
