"""Stores deliveries. A queue item is kept small, and its payload lies beside it, so that listing lanes is cheap."""

import asyncio
import hashlib
import time
from typing import Literal

import msgspec

from bdk.channels.inbound import MAX_CONVERSATION_CHARS, Delivery
from bdk.clock import new_id
from bdk.errors import InvalidError
from bdk.host import Host
from bdk.schema import plain
from bdk.store import ABSENT, Enqueue, Put, StaleWriteError
from bdk_runtime.channels import INBOX
from bdk_runtime.channels.caps import DAY, Meter

PAYLOADS = "inbox-payloads"
SEEN = "inbox-seen"
SEEN_SECONDS = 7 * DAY


class StoredInbox:
    def __init__(self, host: Host, channel: str, meter: Meter | None = None) -> None:
        """Only the server with the lease has a `meter`."""
        self.host = host
        self._channel = channel
        self._meter = meter

    async def accept(self, delivery: Delivery, *, wait: float = 0) -> bool:
        conversation = delivery.conversation
        if not isinstance(conversation, str) or not 0 < len(conversation) <= MAX_CONVERSATION_CHARS:
            raise InvalidError(f"A conversation's key must be text of 1 to {MAX_CONVERSATION_CHARS:,} characters.")
        keys = {delivery.key} if isinstance(delivery.key, str) else set(delivery.key)
        now, delivery_id = time.time(), new_id("dlv")
        value = {
            "id": delivery_id,
            "channel": self._channel,
            "conversation": conversation,
            "group": delivery.group,
            "delay": delivery.delay,
            "at": now,
        }
        try:
            payload = msgspec.msgpack.encode(delivery.payload, enc_hook=plain)
        except (OverflowError, UnicodeError, RecursionError) as error:
            raise InvalidError(f"The delivery cannot be stored: {error}.") from None
        try:
            await self.host.store.write(
                *(Put(SEEN, self._seen_key(key), conversation, ABSENT, now + SEEN_SECONDS) for key in keys if key),
                Put(PAYLOADS, delivery_id, None, blob=payload),
                Enqueue(INBOX, f"{self._channel}/{conversation}", value, due=now + delivery.delay),
            )
        except StaleWriteError:
            return False
        pause = 0.002
        while wait and time.time() < now + wait and await self.host.store.get(PAYLOADS, delivery_id):
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, 0.1)
        return True

    async def seen(self, key: str) -> str | None:
        record = await self.host.store.get(SEEN, self._seen_key(key))
        return None if record is None else str(record.value)

    async def cap_reached(self, conversation: str) -> Literal["conversation", "day"] | None:
        return None if self._meter is None else await self._meter.reached(self._channel, conversation)

    def _seen_key(self, key: str) -> str:
        return f"{self._channel}/{hashlib.sha256(key.encode(errors='backslashreplace')).hexdigest()[:32]}"
