"""Assertions on events. Each records its outcome, and the case carries on."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Self

from attrs import define

from bdk.events import DELTAS, TURN_ENDS, Event
from bdk.text import shorten
from bdk.trajectory import CallSummary, Trajectory
from bdk_evals.expectations import SHOWN_CHARS, Expectation, fits, holds, show
from bdk_evals.names import check_event
from bdk_evals.results import AssertionResult, Severity

ANY: Any = object()
Count = int | Callable[[int], object] | None

_SHOWN_ITEMS = 20


def _fraction(value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError(f"a score or threshold is from 0 to 1, not {value!r}")
    return float(value)


@define
class Assertion:
    name: str
    score: float
    message: str = ""
    severity: Severity = "gate"
    threshold: float | None = 1.0

    def gate(self, threshold: float | None = None) -> Self:
        """A miss fails the case."""
        self.severity = "gate"
        self.threshold = (self.threshold or 1.0) if threshold is None else _fraction(threshold)
        return self

    def soft(self, threshold: float | None = None) -> Self:
        """Only record the score or, with a threshold, as `at_least`."""
        self.severity, self.threshold = "soft", None if threshold is None else _fraction(threshold)
        return self

    def at_least(self, threshold: float) -> Self:
        """A miss makes the case `scored`, which fails a run only under `--strict`."""
        return self.soft(threshold)

    @property
    def passed(self) -> bool:
        return self.score >= (self.threshold or 0)

    def __bool__(self) -> bool:
        return self.passed

    def result(self) -> AssertionResult:
        return AssertionResult(
            name=self.name,
            passed=self.passed,
            severity=self.severity,
            score=self.score,
            threshold=self.threshold,
            message=self.message,
        )


def _listing(what: str, items: Iterable[str]) -> str:
    shown = list(items)
    more = f", and {len(shown) - _SHOWN_ITEMS} more" if len(shown) > _SHOWN_ITEMS else ""
    return f"{what}: {', '.join(shown[:_SHOWN_ITEMS]) or 'none'}{more}"


def _label(name: str, *subjects: object, **filters: object) -> str:
    named = (f"{key}={show(value)}" for key, value in filters.items() if value is not ANY and value is not None)
    return f"{name}({', '.join([*map(show, subjects), *named])})"


def _is_enough(found: int, count: Count) -> bool:
    return found > 0 if count is None else fits(found, count)


def _allows(actual: object, wanted: object) -> bool:
    return wanted is ANY or fits(actual, wanted)


def _check_pattern(what: str, wanted: object) -> None:
    """Anything else would never equal a dict, as with the second name in `not_called_tool("a", "b")`."""
    if not (wanted is ANY or isinstance(wanted, Mapping | re.Pattern | Expectation) or callable(wanted)):
        raise TypeError(f"{what} is a dict, a compiled pattern, a function or an expectation, not {show(wanted)}")


def _in_order(wanted: Sequence[str], seen: Iterable[str]) -> bool:
    if isinstance(wanted, str) or not wanted:
        raise TypeError("an order is a list of names")
    rest = iter(seen)
    return all(name in rest for name in wanted)


class Observed:
    """Some events of a session: one turn's, or the whole case's."""

    def __init__(self, whole: "Observed | None" = None, prefix: str = "") -> None:
        self.events: list[Event] = []
        self.assertions: list[Assertion] = whole.assertions if whole else []
        self.absent_calls: list[tuple[str, Any]] = whole.absent_calls if whole else []
        """The tools and arguments of assertions that held because there was no such call."""
        self.named_tools: set[str] = whole.named_tools if whole else set()
        self.checked_through = -1
        """The index of the last event that `succeeded()` or `failed()` saw."""
        self._prefix = prefix
        self._summarised = -1

    @property
    def trajectory(self) -> Trajectory:
        if self._summarised != len(self.events):
            self._trajectory, self._summarised = Trajectory.of(self.events), len(self.events)
        return self._trajectory

    @property
    def reply(self) -> str:
        return self.trajectory.final_text

    @property
    def output(self) -> Any:
        """The last answer as data, if the agent has an output type."""
        return self.trajectory.turns[-1].output if self.trajectory.turns else None

    @property
    def ok(self) -> bool:
        return self.trajectory.ok

    @property
    def tool_calls(self) -> list[CallSummary]:
        """The main agent's."""
        return [call for turn in self.trajectory.turns for call in turn.tool_calls]

    def record(self, name: str, score: float, message: str = "") -> Assertion:
        self.assertions.append(Assertion(self._prefix + name, _fraction(score), message))
        return self.assertions[-1]

    def check(self, value: object, expectation: Expectation) -> Assertion:
        if not isinstance(expectation, Expectation):
            raise TypeError("t.check takes an expectation, as in t.check(t.reply, includes('Oslo'))")
        assertion = self.record(expectation.name, expectation.measure(value), f"The value is {show(value)}")
        return assertion.soft() if expectation.soft else assertion

    def score(self, name: str, value: float) -> Assertion:
        return self.record(name, value).soft()

    def succeeded(self) -> Assertion:
        return self._outcome("succeeded()", self.ok)

    def failed(self, message: Any = ANY) -> Assertion:
        """A turn ended in an error, which has this text or pattern."""
        errors = [turn.error or "" for turn in self.trajectory.turns if turn.status == "error"]
        found = any(message in error if isinstance(message, str) else _allows(error, message) for error in errors)
        return self._outcome(_label("failed", message=message), found)

    def called_tool(
        self, name: str, args: Any = ANY, *, output: Any = ANY, status: str | None = None, count: Count = None
    ) -> Assertion:
        label = _label("called_tool", name, args=args, output=output, status=status, count=count)
        return self._on_call(label, name, args, output, status, count)

    def not_called_tool(self, name: str, args: Any = ANY, *, status: str | None = None) -> Assertion:
        label = _label("not_called_tool", name, args=args, status=status)
        return self._on_call(label, name, args, ANY, status, 0)

    def tool_order(self, names: Sequence[str]) -> Assertion:
        return self._on_calls(_label("tool_order", names), _in_order(names, (c.tool_name for c, _ in self._calls())))

    def max_tool_calls(self, most: int) -> Assertion:
        return self._on_calls(_label("max_tool_calls", most), len(self._calls()) <= most)

    def used_no_tools(self) -> Assertion:
        return self._on_calls("used_no_tools()", not self._calls())

    def no_failed_actions(self) -> Assertion:
        return self._on_calls("no_failed_actions()", all(status != "failed" for _, status in self._calls()))

    def loaded_skill(self, name: str) -> Assertion:
        return self._on_call(_label("loaded_skill", name), "load_skill", {"name": name}, ANY, "completed", None)

    def called_subagent(
        self, name: str, task: Any = ANY, *, output: Any = ANY, status: str | None = None, count: Count = None
    ) -> Assertion:
        args = {"subagent": name} | ({} if task is ANY else {"task": task})
        label = _label("called_subagent", name, task=task, output=output, status=status, count=count)
        return self._on_call(label, "delegate", args, output, status, count)

    def asked_approval(self, name: str, args: Any = ANY) -> Assertion:
        data = {"toolName": name} | ({} if args is ANY else {"args": args})
        return self._on_events(_label("asked_approval", name, args=args), "approval.requested", data, None)

    def tagged_artifact(self, kind: str | None = None) -> Assertion:
        data = {"kind": kind} if kind else ANY
        return self._on_events(_label("tagged_artifact", kind=kind), "artifact.tagged", data, None)

    def event(self, kind: str, data: Any = ANY, *, count: Count = None) -> Assertion:
        return self._on_events(_label("event", kind, data=data, count=count), kind, data, count)

    def not_event(self, kind: str, data: Any = ANY) -> Assertion:
        return self._on_events(_label("not_event", kind, data=data), kind, data, 0)

    def event_order(self, kinds: Sequence[str]) -> Assertion:
        return self.record(_label("event_order", kinds), _in_order(kinds, (e.type for e in self.events)), self._types())

    def events_satisfy(self, label: str, predicate: Callable[[list[Event]], object]) -> Assertion:
        return self.record(label, holds(predicate, self.events), self._types())

    def max_cost(self, usd: float) -> Assertion:
        self._need_a_turn(_label("max_cost", usd))
        cost = self.trajectory.cost.total_usd
        message = "The model's price is unknown" if cost is None else f"It cost ${cost:.6f}"
        return self.record(_label("max_cost", usd), cost is not None and cost <= usd, message)

    def max_latency_ms(self, most: int) -> Assertion:
        """Of the slowest turn."""
        starts = {each.turn_id: each.at for each in self.events if each.type == "turn.started"}
        spans = [
            datetime.fromisoformat(each.at) - datetime.fromisoformat(starts[each.turn_id])
            for each in self.events
            if each.type in TURN_ENDS and each.turn_id in starts
        ]
        if not spans:
            return self.record(_label("max_latency_ms", most), 0, "No turn has ended")
        slowest = round(max(spans).total_seconds() * 1000)
        return self.record(_label("max_latency_ms", most), slowest <= most, f"The slowest turn took {slowest} ms")

    def _outcome(self, label: str, passed: bool) -> Assertion:
        self.checked_through = self.events[-1].index if self.events else -1
        ends = (f"{turn.status} ({turn.error})" if turn.error else turn.status for turn in self.trajectory.turns)
        return self.record(label, passed, _listing("Turns", ends))

    def _unwrapped(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        """Each event's type and data, subagents' too, with the prefix that approvals give to its call ids."""
        for event in self.events:
            scope, kind, data = "", event.type, event.data
            while kind == "subagent.event":
                scope, kind, data = f"{scope}{data['callId']}.", data["event"]["type"], data["event"]["data"]
            yield scope, kind, data

    def _calls(self) -> list[tuple[CallSummary, str]]:
        """With subagents' calls, or an agent could do a forbidden thing by delegating it."""
        calls: dict[str, CallSummary] = {}
        statuses: dict[str, str] = {}
        for scope, kind, data in self._unwrapped():
            if kind == "actions.requested":
                calls |= {
                    scope + c["callId"]: CallSummary(c["callId"], c["toolName"], c["args"]) for c in data["calls"]
                }
            elif kind == "approval.resolved" and not data["approved"]:
                statuses[data["callId"]] = "rejected"
            elif kind == "action.result" and (call := calls.get(scope + data["callId"])):
                call.output = data.get("output")
                statuses.setdefault(scope + data["callId"], "failed" if data.get("isError") else "completed")
        return [(call, statuses.get(key, "pending")) for key, call in calls.items()]

    def _on_call(self, label: str, name: str, args: Any, output: Any, status: str | None, count: Count) -> Assertion:
        _check_pattern("args", args)
        if not isinstance(name, str):
            raise TypeError(f"name one tool as text, not {show(name)}")
        if status not in (None, "completed", "failed", "pending", "rejected"):
            raise ValueError(f"status is 'completed', 'failed', 'pending' or 'rejected', not {status!r}")
        found = sum(
            call.tool_name == name
            and status in (None, actual)
            and _allows(call.args, args)
            and _allows(call.output, output)
            for call, actual in self._calls()
        )
        self.named_tools.add(name)
        if (passed := _is_enough(found, count)) and not found:
            self.absent_calls.append((name, args))
        return self._on_calls(label, passed)

    def _need_a_turn(self, label: str) -> None:
        if not self.events:
            raise TypeError(f"{label} has nothing to look at. Put `await t.send(…)` before it")

    def _on_calls(self, label: str, passed: bool) -> Assertion:
        self._need_a_turn(label)
        calls = (
            f"{call.tool_name}({show(call.args)}) {status}: {shorten(repr(call.output), SHOWN_CHARS // 2)}"
            for call, status in self._calls()
        )
        return self.record(label, passed, "" if passed else _listing("Tool calls", calls))

    def _on_events(self, label: str, kind: str, data: Any, count: Count) -> Assertion:
        self._need_a_turn(label)
        found = [event.data for event in self.events if event.type == kind]
        _check_pattern("data", data)
        check_event(kind, data, {field for each in found for field in each})
        matching = sum(_allows(each, data) for each in found)
        passed = _is_enough(matching, count)
        if passed and not matching and isinstance(data, Mapping) and isinstance(data.get("toolName"), str):
            self.absent_calls.append((data["toolName"], data.get("args")))
        return self.record(label, passed, "" if passed else _listing(f"{kind} events", map(show, found)))

    def _types(self) -> str:
        return _listing("Events", (event.type for event in self.events if event.type not in DELTAS))
