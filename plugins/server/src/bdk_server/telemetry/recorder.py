"""Events as spans and measurements in the GenAI conventions. No prompt, reply or tool data goes into them."""

import time
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from attrs import Factory, define
from opentelemetry.context import Context
from opentelemetry.metrics import Meter
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context

from bdk.events import DELTAS, TURN_ENDS, Event
from bdk.sessions import Session

# The conventions' bucket boundaries.
_SECONDS = [0.01 * 2**power for power in range(14)]
_TOKENS = [4.0**power for power in range(14)]
_PROVIDERS = {"xai": "x_ai", "gemini": "gcp.gemini"}

Labels = dict[str, str]


@define
class _Operation:
    span: Span
    labels: Labels
    began: int
    answered: bool = False


@define
class _Turn:
    whole: _Operation
    step: _Operation | None = None
    subagent_sessions: list[str] = Factory(list)


class Recorder:
    def __init__(self, agent: str, tracer: Tracer, meter: Meter) -> None:
        self._agent = agent
        self._tracer = tracer
        self._turns: dict[tuple[str, str], _Turn] = {}
        self._parents: dict[str, Span] = {}
        self._duration = meter.create_histogram(
            "gen_ai.client.operation.duration", "s", explicit_bucket_boundaries_advisory=_SECONDS
        )
        self._first_chunk = meter.create_histogram(
            "gen_ai.client.operation.time_to_first_chunk", "s", explicit_bucket_boundaries_advisory=_SECONDS
        )
        self._tokens = meter.create_histogram(
            "gen_ai.client.token.usage", "{token}", explicit_bucket_boundaries_advisory=_TOKENS
        )

    def record(self, session: Session, event: Event) -> None:
        turn = self._turns.get((event.session_id, event.turn_id or ""))
        if event.type in DELTAS:
            if turn and turn.step and not turn.step.answered:
                turn.step.answered = True
                self._first_chunk.record((_moment(event) - turn.step.began) / 1e9, turn.step.labels)
        elif event.type in ("turn.started", "step.started", "action.result", "subagent.called"):
            # A turn that goes on after a restart or an approval has no `turn.started` here.
            self._record_work(event, turn or self._begin_turn(session, event))
        elif turn and turn.step and event.type in ("step.completed", "step.abandoned"):
            self._end_step(turn.step, event)
            turn.step = None
        elif turn and event.type in TURN_ENDS:
            turn.whole.span.set_attributes(_spending(event.data))
            error = event.data.get("status") if event.type == "turn.failed" else None
            self._end_turn((event.session_id, event.turn_id or ""), _moment(event), error)
        elif event.type == "session.waiting":
            # What is still open is parked, perhaps for days.
            for key in [key for key in self._turns if key[0] == event.session_id]:
                self._end_turn(key, _moment(event), None)

    def close(self) -> None:
        now = time.time_ns()
        for key in list(self._turns):
            self._end_turn(key, now, None)

    def _begin_turn(self, session: Session, event: Event) -> _Turn | None:
        if event.turn_id is None:
            return None
        name = session.subagent or self._agent
        labels = {"gen_ai.agent.name": name, **_model_labels(event.data.get("model"))}
        whole = self._begin("invoke_agent", name, labels, event, self._parents.get(event.session_id), _moment(event))
        whole.span.set_attributes({"bdk.turn.id": event.turn_id, "bdk.channel": session.channel})
        turn = self._turns[event.session_id, event.turn_id] = _Turn(whole)
        return turn

    def _record_work(self, event: Event, turn: _Turn | None) -> None:
        data, now = event.data, _moment(event)
        if event.type == "action.result":
            name, began = data["toolName"], now - data.get("durationMs", 0) * 10**6
            parent = turn.whole.span if turn else None
            tool = self._begin("execute_tool", name, {}, event, parent, began)
            # Not a metric's label: a model can invent any number of names.
            tool.span.set_attributes({"gen_ai.tool.name": name, "gen_ai.tool.call.id": data["callId"]})
            self._end(tool, now, "tool_error" if data["isError"] else None)
        elif turn and event.type == "step.started":
            labels = _model_labels(data["model"])
            turn.step = self._begin("chat", labels["gen_ai.request.model"], labels, event, turn.whole.span, now)
        elif turn and event.type == "subagent.called":
            self._parents[data["sessionId"]] = turn.whole.span
            turn.subagent_sessions.append(data["sessionId"])

    def _end_step(self, step: _Operation, event: Event) -> None:
        spending = _spending(event.data)
        step.span.set_attributes(spending)
        for kind in ("input", "output"):
            if (count := spending.get(f"gen_ai.usage.{kind}_tokens")) is not None:
                self._tokens.record(count, {**step.labels, "gen_ai.token.type": kind})
        self._end(step, _moment(event), "abandoned" if event.type == "step.abandoned" else None)

    def _end_turn(self, key: tuple[str, str], now: int, error: str | None) -> None:
        turn = self._turns.pop(key)
        if turn.step:
            self._end(turn.step, now, "abandoned")
        self._end(turn.whole, now, error)
        for session_id in turn.subagent_sessions:
            self._parents.pop(session_id, None)

    def _begin(
        self, operation: str, subject: str, labels: Labels, event: Event, parent: Span | None, began: int
    ) -> _Operation:
        labels = {"gen_ai.operation.name": operation, **labels}
        span = self._tracer.start_span(
            f"{operation} {subject}",
            set_span_in_context(parent) if parent else Context(),
            SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL,
            {**labels, "gen_ai.conversation.id": event.session_id},
            start_time=began,
        )
        return _Operation(span, labels, began)

    def _end(self, operation: _Operation, now: int, error: str | None) -> None:
        failure = {"error.type": error} if error else {}
        if error:
            operation.span.set_attributes(failure)
            operation.span.set_status(StatusCode.ERROR)
        operation.span.end(now)
        self._duration.record(max(now - operation.began, 0) / 1e9, {**operation.labels, **failure})


def _moment(event: Event) -> int:
    """In nanoseconds."""
    return round(datetime.fromisoformat(event.at).timestamp() * 1000) * 10**6


def _model_labels(model: str | None) -> Labels:
    if not model:
        return {}
    provider, _, name = model.partition("/")
    return {"gen_ai.provider.name": _PROVIDERS.get(provider, provider), "gen_ai.request.model": name}


def _spending(data: Mapping[str, Any]) -> dict[str, int | float]:
    if not (usage := data.get("usage")):
        return {}
    read, written = usage["cacheReadTokens"], usage["cacheWriteTokens"]
    spending = {
        # The conventions count cached tokens as input too.
        "gen_ai.usage.input_tokens": usage["inputTokens"] + read + written,
        "gen_ai.usage.output_tokens": usage["outputTokens"],
        "gen_ai.usage.cache_read.input_tokens": read,
        "gen_ai.usage.cache_creation.input_tokens": written,
        "bdk.cost.usd": (data.get("cost") or {}).get("totalUsd"),
    }
    return {name: value for name, value in spending.items() if value is not None}
