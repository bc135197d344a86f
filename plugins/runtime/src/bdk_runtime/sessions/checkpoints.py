"""A resting session's state after a compaction, so that opening it costs what its model sees, not all that it said.

It is only a cache of the log. When what it holds changes, change `NAMESPACE`: the old ones are then never read.
"""

from typing import Any

from attrs import frozen

from bdk.models import AssistantMessage, Message, ToolResult, UserMessage
from bdk.store import Put, Store, StoredSession
from bdk.usage import Cost, Usage
from bdk.wire import from_json, to_json
from bdk_runtime.sessions.state import SessionState

NAMESPACE = "checkpoints.1"

_KINDS: dict[str, type[Message]] = {kind.__name__: kind for kind in (UserMessage, AssistantMessage, ToolResult)}


@frozen
class _Checkpoint:
    next_index: int
    messages: list[Any]
    task: str
    tokens: int
    images: dict[str, dict[str, int]]
    call_ids: list[str]
    attributes: dict[str, Any]
    turn_count: int
    usage: Usage
    cost: Cost


def checkpoint(session_id: str, state: SessionState, next_index: int) -> Put:
    history = state.history
    kept = _Checkpoint(
        next_index=next_index,
        messages=[[type(message).__name__, to_json(message)] for message in history.messages],
        task=history.task,
        tokens=history.tokens,
        images=history.images,
        call_ids=list(state.call_ids),
        attributes=state.attributes,
        turn_count=state.turn_count,
        usage=state.usage,
        cost=state.cost,
    )
    return Put(NAMESPACE, session_id, to_json(kept), session_id=session_id)


async def resume(store: Store, stored: StoredSession) -> tuple[SessionState, int]:
    """A state, and the index of the first event that it lacks."""
    state = SessionState()
    record = await store.get(NAMESPACE, stored.session.session_id)
    if record is None or (kept := from_json(record.value, _Checkpoint)).next_index > stored.next_index:
        return state, 0
    history = state.history
    for kind, message in kept.messages:
        history.add(from_json(message, _KINDS[kind]))
    history.task, history.tokens, history.images = kept.task, kept.tokens, kept.images
    state.call_ids, state.attributes = set(kept.call_ids), kept.attributes
    state.turn_count, state.usage, state.cost = kept.turn_count, kept.usage, kept.cost
    return state, kept.next_index
