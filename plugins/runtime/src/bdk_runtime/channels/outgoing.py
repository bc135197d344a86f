"""Reads an outbox item, and words what it reports."""

import hashlib
from collections.abc import Mapping
from typing import Any

import msgspec

from bdk.channels.outbound import Kind, Outgoing
from bdk.events import Event

MAX_SHOWN_ARGS = 20_000


def read_item(value: Mapping[str, Any]) -> Outgoing:
    event = None
    if "said" in value:
        name, kind, text = (value["said"][field] for field in ("id", "kind", "text"))
    else:
        event = msgspec.convert(value["event"], Event)
        # A deleted conversation starts again with the same id and indexes, but never at the same time.
        name = f"{event.session_id}/{event.index}/{event.at}"
        kind, text = _report(event)
    attributes = value["attributes"] or {}
    return Outgoing(
        kind=kind,
        marker="bdk" + hashlib.sha256(name.encode()).hexdigest()[:24],
        text=text,
        conversation=value["conversation"],
        to=attributes.get("to") if value["conversation"] is None else None,
        attributes=attributes,
        event=event,
    )


def _report(event: Event) -> tuple[Kind, str]:
    if event.type == "turn.completed":
        return "reply", event.data.get("text") or ""
    if event.type == "approval.requested":
        return "approval", f"I need approval to run `{event.data['toolName']}`:\n\n{_code(event.data['args'])}"
    if event.type == "approval.resolved":
        return "resolved", ""
    if event.data.get("status") == "cancelled":
        return "stopped", ""
    # The error itself may name hosts and accounts, and the conversation may be public.
    return "failure", f"I could not finish this. The reason is in the log of session `{event.session_id}`."


def _code(arguments: object) -> str:
    shown = msgspec.json.format(msgspec.json.encode(arguments)).decode()
    rest = len(shown) - MAX_SHOWN_ARGS
    shown = shown[:MAX_SHOWN_ARGS].replace("```", "\\u0060" * 3)
    return f"```json\n{shown}\n```" + (f"\n\n{rest:,} more characters are not shown." if rest > 0 else "")
