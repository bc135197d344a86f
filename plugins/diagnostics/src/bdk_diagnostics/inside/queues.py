"""Operations on work that waits: schedules, reminders, the inbox and the outbox."""

from datetime import UTC, datetime

from bdk.clock import timestamp
from bdk.errors import NotFoundError
from bdk.host import OUTBOX
from bdk.store import QueueItem
from bdk.text import shorten
from bdk.wire import to_json
from bdk_diagnostics.inside.scope import Json, Limit, Scope
from bdk_runtime.channels import INBOX, parked
from bdk_runtime.channels.outgoing import read_item
from bdk_runtime.timers import reminders, wakes
from bdk_runtime.timers.schedules import fire


async def schedules(scope: Scope, limit: Limit = 50) -> Json:
    """The schedules with their next times, and the pending reminders. In dev mode they fire only by hand."""
    host = scope.mount.host
    listed = [
        {"id": name, **part.info.details, "nextAt": part.value.next_at()}
        for name, part in host.project.parts.get("schedules", {}).items()
    ]
    pending = [reminder for reminder in await reminders.pending(host.store) if reminder.armed]
    return {"schedules": to_json(listed), "reminders": to_json(pending[:limit]), "reminderCount": len(pending)}


async def inbox(scope: Scope, limit: Limit = 20) -> Json:
    """Deliveries that wait, as the first of each conversation, and those that were parked after failing."""
    return await _queue(scope, INBOX, limit)


async def outbox(scope: Scope, limit: Limit = 20) -> Json:
    """Replies that wait, as the first of each conversation, and those that were parked after failing."""
    return await _queue(scope, OUTBOX, limit)


async def fire_schedule(scope: Scope, schedule: str) -> Json:
    """Fire a schedule now."""
    host = scope.mount.host
    if schedule not in (known := host.project.values("schedules")):
        message = f"There is no schedule '{shorten(schedule)}'. This agent has: {', '.join(known) or 'none'}."
        raise NotFoundError(message, code="unknown_schedule")
    return {"sessionId": await fire(host, known[schedule])}


async def retry_parked(scope: Scope, item: str | None = None) -> Json:
    """Queue a parked item of the inbox or the outbox again or, with no `item`, all of them."""
    return {"retried": await parked.retry(scope.mount.host.store, item)}


async def discard_parked(scope: Scope, item: str | None = None) -> Json:
    """Delete a parked item of the inbox or the outbox or, with no `item`, all of them."""
    return {"discarded": await parked.discard(scope.mount.host.store, item)}


async def cancel_reminders(scope: Scope) -> Json:
    """Cancel every pending reminder of the agent."""
    return {"cancelled": await wakes.cancel_all(scope.mount.host)}


async def _queue(scope: Scope, queue: str, limit: int) -> Json:
    def row(item: QueueItem) -> Json:
        about = {"id": f"{queue}-{item.id}", **{name: item.value[name] for name in ("channel", "conversation")}}
        text = {"text": read_item(item.value).text} if queue == OUTBOX else {}
        return about | text | {"attempts": item.attempts, "error": item.error}

    store = scope.mount.host.store
    heads = await store.heads(queue, limit=limit)
    return {
        "counts": to_json(await store.queue_stats(queue)),
        "waiting": [row(item) | {"dueAt": _due(item)} for item in heads],
        "parked": [row(item) for item in await store.parked(queue, limit=limit)],
    }


def _due(item: QueueItem) -> str | None:
    return timestamp(datetime.fromtimestamp(item.due, UTC)) if item.due else None
