"""Makes a send with an idempotency key safe to repeat."""

import time

from bdk.clock import derived_id
from bdk.sessions import Receipt
from bdk.store import ABSENT, Put, Store
from bdk.wire import from_json, to_json
from bdk_runtime.sessions.requests import Deliver

NAMESPACE = "receipts"
KEPT_SECONDS = 7 * 24 * 3600


def receipt_key(request: Deliver) -> str | None:
    """A key counts for one caller and one address, so that nobody gets another's receipt."""
    send, origin = request.send, request.origin
    if not send.idempotency_key:
        return None
    address = request.session_id if send.session_id or origin.conversation is not None else ""
    return derived_id("key", origin.caller.principal, origin.channel, address, send.idempotency_key)


def remember(request: Deliver, receipt: Receipt) -> list[Put]:
    if not (key := receipt_key(request)):
        return []
    expires = time.time() + KEPT_SECONDS
    return [Put(NAMESPACE, key, to_json(receipt), expect=ABSENT, expires=expires, session_id=receipt.session_id)]


async def recall(store: Store, key: str) -> Receipt | None:
    record = await store.get(NAMESPACE, key)
    return from_json(record.value, Receipt) if record else None
