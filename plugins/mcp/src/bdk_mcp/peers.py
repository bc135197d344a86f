"""What agents on one server tell each other beside a call."""

from contextvars import ContextVar
from typing import Any

from bdk.context import Context

PEER_HEADER = "x-bdk-peer"
"""The calling agent's slug. Peers hold the server's token, and this makes them ordinary callers."""
HOPS = "bdk/hops"
"""In a call's `_meta` and a session's attributes: how many agents the request has passed through."""
MAX_HOPS = 4

direct_hops: ContextVar[int] = ContextVar("direct_hops", default=0)
"""The count for a tool that a peer called outside any session."""


async def hops_after(context: Context) -> dict[str, Any]:
    """The `_meta` of a call that `context` makes to a peer."""
    session = context.session
    if session and session.root_id:
        session = await context.host.target().session(session.root_id)
    return {HOPS: max(direct_hops.get(), session.attributes.get(HOPS, 0) if session else 0) + 1}
