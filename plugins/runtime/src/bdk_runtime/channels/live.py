"""Feeds a running turn's events to a channel that shows them live."""

import asyncio
import logging
from collections.abc import AsyncIterator

from bdk.channels.base import Channel
from bdk.events import TURN_ENDS, Event
from bdk.host import Host
from bdk.sessions import Session
from bdk_runtime.channels.lanes import finish

FINISH_SECONDS = 30.0

log = logging.getLogger("bdk.channels")


def streams(channel: Channel) -> bool:
    return type(channel).stream is not Channel.stream


class _Feed:
    def __init__(self, turn_id: str | None) -> None:
        self.turn_id = turn_id
        self._events: list[Event] = []
        self._open = True
        self._more = asyncio.Event()

    def add(self, event: Event) -> None:
        if self._open:
            self._events.append(event)
            self._more.set()

    def close(self) -> None:
        self._open = False
        self._more.set()

    async def batches(self) -> AsyncIterator[list[Event]]:
        while self._open or self._events:
            if not self._events:
                await self._more.wait()
            self._more.clear()
            batch, self._events = self._events, []
            if batch:
                yield batch


class LiveTurns:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._feeds: dict[str, _Feed] = {}
        self._tasks: dict[tuple[str, str | None], asyncio.Task[None]] = {}

    def see(self, session: Session, event: Event) -> None:
        feed = self._feeds.get(session.session_id)
        if event.type in ("turn.started", "step.started") and (feed is None or feed.turn_id != event.turn_id):
            feed = self._begin(session, event.turn_id)
        if feed is None:
            return
        ours = event.turn_id == feed.turn_id
        if ours:
            feed.add(event)
        if (ours and event.type in TURN_ENDS) or event.type == "session.waiting":
            self._feeds.pop(session.session_id).close()

    async def finished(self, session_id: str, turn_id: str | None) -> None:
        """Wait until the channel has stopped streaming this turn, and stop it if that takes too long."""
        task = self._tasks.get((session_id, turn_id))
        if task is not None:
            await asyncio.wait([task], timeout=FINISH_SECONDS)
            task.cancel()

    async def aclose(self) -> None:
        await finish(list(self._tasks.values()), timeout=0)

    def _begin(self, session: Session, turn_id: str | None) -> _Feed | None:
        part = self._host.project.parts.get("channels", {}).get(session.channel)
        if part is None or not streams(part.value) or session.dry_run or session.purpose or session.root_id:
            return None
        if stale := self._feeds.get(session.session_id):
            stale.close()
        feed = self._feeds[session.session_id] = _Feed(turn_id)
        key = session.session_id, turn_id
        self._tasks[key] = asyncio.create_task(self._follow(part.value, session, feed, self._tasks.get(key)))
        return feed

    async def _follow(self, channel: Channel, session: Session, feed: _Feed, before: asyncio.Task[None] | None) -> None:
        key = session.session_id, feed.turn_id
        try:
            if before is not None:  # The same turn, before it parked for an approval.
                await before
            await channel.stream(feed.batches(), self._host.context(session))
        except Exception:
            log.exception("The channel %s failed to stream a turn. Its reply will be posted whole.", channel.name)
        finally:
            feed.close()
            if self._tasks.get(key) is asyncio.current_task():
                del self._tasks[key]
