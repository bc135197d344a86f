"""Finds the channel and the session that a queued item is for."""

from bdk.channels.base import Channel
from bdk.errors import NotFoundError
from bdk.host import Host
from bdk.sessions import Session


def channel_named(host: Host, name: str) -> Channel:
    part = host.project.parts.get("channels", {}).get(name)
    if part is None:
        raise NotFoundError(f"This agent has no channel '{name}'.", code="unknown_channel")
    channel: Channel = part.value
    return channel


async def session_with(host: Host, session_id: str) -> Session | None:
    stored = await host.store.session(session_id)
    return None if stored is None else stored.session
