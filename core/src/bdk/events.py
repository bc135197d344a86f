"""A session is its numbered events. docs/events.md gives the data of each type."""

from collections.abc import Iterable
from typing import Any

import msgspec

EVENT_TYPES = (
    "session.started",
    "session.waiting",
    "session.completed",
    "session.failed",
    "message.received",
    "message.appended",
    "message.completed",
    "reasoning.appended",
    "reasoning.completed",
    "nudge.delivered",
    "turn.queued",
    "turn.started",
    "turn.completed",
    "turn.failed",
    "step.started",
    "step.completed",
    "step.abandoned",
    "actions.requested",
    "action.started",
    "action.result",
    "actions.completed",
    "approval.requested",
    "approval.resolved",
    "subagent.called",
    "subagent.event",
    "subagent.completed",
    "artifact.tagged",
    "context.compacted",
)
DELTAS = frozenset({"message.appended", "reasoning.appended"})
TURN_ENDS = frozenset({"turn.completed", "turn.failed"})


# A struct rather than an attrs class: every streamed chunk becomes one, and msgspec codes these natively.
class Event(msgspec.Struct, rename="camel", omit_defaults=True, kw_only=True, frozen=True):
    type: str
    index: int
    session_id: str
    turn_id: str | None = None
    at: str
    data: dict[str, Any]


_encoder = msgspec.json.Encoder()
_decoder = msgspec.json.Decoder(Event)


def encode_lines(events: Iterable[Event]) -> bytes:
    """NDJSON."""
    return _encoder.encode_lines(events)


def decode_lines(lines: bytes | str) -> list[Event]:
    """Raises `msgspec.DecodeError`."""
    return _decoder.decode_lines(lines)
