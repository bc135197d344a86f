"""Posts what is in the outbox. Progress is stored part by part, so that a retry repeats nothing."""

import asyncio
import logging
import time
from collections.abc import Awaitable
from typing import TypeVar

from attrs import evolve

from bdk.channels.base import Channel
from bdk.channels.outbound import Outgoing, Part, outbox_entry
from bdk.context import Context
from bdk.errors import UnavailableError, describe
from bdk.host import Host
from bdk.store import Change, Delete, Dequeue, Put, QueueItem
from bdk_runtime.channels.live import LiveTurns
from bdk_runtime.channels.lookup import channel_named, session_with
from bdk_runtime.channels.outgoing import read_item

T = TypeVar("T")

PARTS = "outbox-parts"
"""An item's rendered parts. Once they are stored, the first of them may have been sent."""
SENT = "outbox-sent"
REQUESTS = "outbox-approvals"
CALL_SECONDS = 120.0
UNDELIVERED = {
    "reply": "I have an answer, but could not post it here. Whoever runs this agent can send it again.",
    "approval": "I need an approval, but could not post the request here. Whoever runs this agent can answer it.",
}

log = logging.getLogger("bdk.channels")


async def deliver(host: Host, live: LiveTurns, queued: QueueItem) -> None:
    item = read_item(queued.value)
    try:
        await _Posting(host, channel_named(host, queued.value["channel"]), queued, item).run(live)
    except Exception as error:
        if not queued.value.get("said", {}).get("optional"):
            raise
        log.info("Could not tell %r of an undelivered reply: %s", item.conversation, describe(error))
        await host.store.write(*discarded(queued))


def apology(parked: QueueItem) -> list[Change]:
    """Tells a conversation, once, that what it is waiting for will not come."""
    item = read_item(parked.value)
    if item.kind not in UNDELIVERED or parked.value.get("retried"):
        return []
    where = parked.value["channel"], parked.lane, item.conversation, item.attributes
    return [outbox_entry("notice", UNDELIVERED[item.kind], *where, optional=True)]


def discarded(queued: QueueItem) -> list[Change]:
    marker = read_item(queued.value).marker
    return [Dequeue(queued.id), Delete(PARTS, marker), Delete(SENT, marker)]


class _Posting:
    def __init__(self, host: Host, channel: Channel, queued: QueueItem, item: Outgoing) -> None:
        self._host = host
        self._store = host.store
        self._channel = channel
        self._queued = queued
        self._item = item
        self._owner = item.event.session_id if item.event else None

    async def run(self, live: LiveTurns) -> None:
        event = self._item.event
        if event and self._item.kind in ("reply", "failure", "stopped"):
            await live.finished(event.session_id, event.turn_id)
        request = event and f"{event.session_id}/{event.data.get('callId')}"
        finish = discarded(self._queued)
        if request and self._item.kind == "resolved" and (record := await self._store.get(REQUESTS, request)):
            self._item = evolve(self._item, request_refs=record.value)
            finish.append(Delete(REQUESTS, request))
        refs = await self._post_parts(self._host.context(await session_with(self._host, self._queued.lane)))
        if request and self._item.kind == "approval":
            finish.append(Put(REQUESTS, request, refs, session_id=self._owner))
        await self._store.write(*finish)

    async def _post_parts(self, ctx: Context) -> list[str]:
        marker = self._item.marker
        refs: list[str] = []
        if planned := await self._store.get(PARTS, marker):
            texts, since = planned.value["texts"], planned.value["since"]
            if sent := await self._store.get(SENT, marker):
                refs = sent.value
        else:
            texts, since = list(await _in_time(self._channel.render(self._item, ctx))), time.time()
            if texts:
                await self._store.write(Put(PARTS, marker, {"texts": texts, "since": since}, session_id=self._owner))
        unsure = planned is not None
        for index in range(len(refs), len(texts)):
            part = Part(
                item=self._item,
                text=texts[index],
                index=index,
                count=len(texts),
                marker=f"{marker}p{index:04}",
                refs=tuple(refs),
                since=since,
            )
            ref = await _in_time(self._channel.find(part, ctx)) if unsure else None
            if ref is None:
                ref = await _in_time(self._channel.post(part, ctx))
            unsure = False
            refs.append(ref or "")
            if len(refs) < len(texts):
                await self._store.write(Put(SENT, marker, list(refs), session_id=self._owner))
        return refs


async def _in_time(work: Awaitable[T]) -> T:
    try:
        return await asyncio.wait_for(work, CALL_SECONDS)
    except TimeoutError:
        raise UnavailableError("The channel's service did not answer in time.") from None
