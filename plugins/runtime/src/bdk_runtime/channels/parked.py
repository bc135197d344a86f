"""Lists, retries and discards the items that the inbox and the outbox have given up on."""

import asyncio
import time
from typing import Any

from attrs import frozen

from bdk.errors import NotFoundError
from bdk.host import OUTBOX
from bdk.store import ABSENT, Dequeue, Enqueue, Put, QueueItem, StaleWriteError, Store
from bdk.text import shorten
from bdk_runtime.channels import INBOX, handling, outbox
from bdk_runtime.channels.caps import DAY
from bdk_runtime.channels.outgoing import read_item

MAX_LISTED = 1000
UNPARKED = "channel-unparked"


@frozen(kw_only=True)
class Parked:
    id: str
    channel: str
    conversation: str | None
    kind: str
    text: str | None
    attempts: int
    error: str | None


async def list_parked(store: Store) -> list[Parked]:
    listed = []
    for name, (queue, item) in (await _items(store, MAX_LISTED)).items():
        outgoing = read_item(item.value) if queue == OUTBOX else None
        listed.append(
            Parked(
                id=name,
                channel=item.value["channel"],
                conversation=item.value["conversation"],
                kind=outgoing.kind if outgoing else "delivery",
                text=shorten(outgoing.text, 200) if outgoing else None,
                attempts=item.attempts,
                error=item.error,
            )
        )
    return listed


async def retry(store: Store, parked_id: str | None = None) -> int:
    """Put one item, or all, at the end of its lane with fresh attempts. Returns how many."""
    chosen = await _chosen(store, parked_id)
    return sum(await asyncio.gather(*(_requeue(store, name, *found) for name, found in chosen.items())))


async def _requeue(store: Store, name: str, queue: str, item: QueueItem) -> bool:
    value: dict[str, Any] = item.value | {"retried": item.value.get("retried", 0) + 1}
    identity = read_item(value).marker if queue == OUTBOX else value["id"]
    # Two requests at once must not queue the item twice.
    once = Put(UNPARKED, f"{identity}/{value['retried']}", name, expect=ABSENT, expires=time.time() + DAY)
    owner = item.lane if "event" in value else None
    try:
        await store.write(once, Dequeue(item.id), Enqueue(queue, item.lane, value, session_id=owner))
    except StaleWriteError:
        return False
    return True


async def discard(store: Store, parked_id: str | None = None) -> int:
    chosen = (await _chosen(store, parked_id)).values()
    removals = [(outbox if queue == OUTBOX else handling).discarded(item) for queue, item in chosen]
    await store.write(*(change for removal in removals for change in removal))
    return len(removals)


async def _items(store: Store, limit: int | None = None) -> dict[str, tuple[str, QueueItem]]:
    return {
        f"{queue}-{item.id}": (queue, item)
        for queue in (INBOX, OUTBOX)
        for item in await store.parked(queue, limit=limit or (await store.queue_stats(queue)).parked)
    }


async def _chosen(store: Store, parked_id: str | None) -> dict[str, tuple[str, QueueItem]]:
    items = await _items(store)
    if parked_id is None:
        return items
    if parked_id not in items:
        raise NotFoundError(f"No item '{shorten(parked_id)}' is parked.")
    return {parked_id: items[parked_id]}
