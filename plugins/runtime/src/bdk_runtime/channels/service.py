"""Runs an agent's channels, with the inbox and the outbox, in the server that holds the lease."""

import asyncio
import logging
from contextlib import ExitStack
from functools import partial
from itertools import count
from typing import Any

from bdk.backoff import pause_after
from bdk.channels.base import Channel
from bdk.errors import describe
from bdk.host import OUTBOX, Host
from bdk.serving import Health, Mount, Service
from bdk_runtime.channels import INBOX
from bdk_runtime.channels.caps import Meter
from bdk_runtime.channels.handling import MAX_MERGED, handle_next
from bdk_runtime.channels.inbox import StoredInbox
from bdk_runtime.channels.lanes import DRAIN_SECONDS, Lanes, finish
from bdk_runtime.channels.live import LiveTurns
from bdk_runtime.channels.outbox import apology, deliver

INBOX_WIDTH = 16
OUTBOX_WIDTH = 64

log = logging.getLogger("bdk.channels")


def service(mount: Mount) -> Service:
    return Channels(mount.host)


class Channels:
    def __init__(self, host: Host) -> None:
        self.meter: Meter | None = None
        """Set once this server has the lease; before that, another server's counts would go stale in it."""
        self._meter = Meter(host)
        self._host = host
        self._live = LiveTurns(host)
        handle = partial(handle_next, host, self._meter)
        self._inbox = Lanes(host.store, INBOX, handle, width=INBOX_WIDTH, lookahead=MAX_MERGED)
        self._outbox = Lanes(
            host.store, OUTBOX, lambda items: deliver(host, self._live, items[0]), width=OUTBOX_WIDTH, on_park=apology
        )
        self._channels: dict[str, Channel] = {}
        self._starting: list[asyncio.Task[None]] = []
        self._not_started: dict[str, str] = {}
        self._exits = ExitStack()

    async def start(self) -> None:
        self.meter = self._meter
        self._exits.enter_context(self._host.watch(self._live.see))
        self._inbox.start()
        self._outbox.start()
        self._channels = self._host.project.values("channels")
        self._not_started = dict.fromkeys(self._channels, "It is starting.")
        # In the background: a service that is down must not keep the server from starting.
        self._starting = [asyncio.create_task(self._connect(channel)) for channel in self._channels.values()]
        await asyncio.sleep(0)

    async def drain(self) -> None:
        for task in self._starting:
            task.cancel()
        try:
            await asyncio.gather(self._disconnect(), self._inbox.drain(), self._outbox.drain())
        finally:
            self._exits.close()
            await self._live.aclose()

    async def _disconnect(self) -> None:
        await finish(self._starting)
        await asyncio.gather(*map(_disconnect, self._channels.values()))

    async def health(self) -> Health:
        channels = {name: await self._health_of(channel) for name, channel in self._channels.items()}
        stats = {queue: await self._host.store.queue_stats(queue) for queue in (INBOX, OUTBOX)}
        queues = {queue: {"waiting": stat.waiting, "parked": stat.parked} for queue, stat in stats.items()}
        # Parked items block nothing, so they are no reason for a supervisor to restart the server.
        return Health(all(channel["ok"] for channel in channels.values()), {**queues, "channels": channels})

    async def _health_of(self, channel: Channel) -> dict[str, Any]:
        if channel.name in self._not_started:
            health = Health(False, {"error": self._not_started[channel.name]})
        else:
            try:
                health = await asyncio.wait_for(channel.health(), DRAIN_SECONDS)
            except Exception as error:
                health = Health(False, {"error": describe(error)})
        return {**health.details, "ok": health.ok, "turnsToday": await self._meter.today(channel.name)}

    async def _connect(self, channel: Channel) -> None:
        for attempt in count(1):
            try:
                await channel.start(StoredInbox(self._host, channel.name, self._meter))
            except Exception as error:
                pause = pause_after(attempt, 1, 256)
                self._not_started[channel.name] = describe(error)
                log.error(
                    "The channel %s did not start; trying again in %.0f s: %s", channel.name, pause, describe(error)
                )
                await asyncio.sleep(pause)
            else:
                del self._not_started[channel.name]
                return


async def _disconnect(channel: Channel) -> None:
    try:
        await asyncio.wait_for(channel.drain(), DRAIN_SECONDS)
    except Exception as error:
        log.warning("The channel %s did not stop cleanly: %s", channel.name, describe(error))
