"""Schedules and reminders on Temporal's timers. The store says what is wanted, and has each firing happen once."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from temporalio import activity
from temporalio.client import Client
from temporalio.service import RPCError
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from bdk.clock import derived_id
from bdk.errors import describe
from bdk.serving import Mount
from bdk.store import Store
from bdk_cluster.temporal.replica import HEARTBEAT, heartbeats, start_workflow
from bdk_cluster.temporal.workflows import Alarm, alarms_of
from bdk_runtime.channels.lanes import Lanes, Work, finish
from bdk_runtime.timers import REMINDERS
from bdk_runtime.timers.schedules import Schedule, attempt
from bdk_runtime.timers.service import Timers

RESET_SECONDS = 30
"""How often alarms are set again, in case Temporal has lost them."""
AHEAD_SECONDS = 86_400
"""A reminder gets its alarm this long before it is due. That of a cancelled one rings for nothing, and ends."""
MAX_RINGING = 32

SetAlarm = Callable[[str, float], Awaitable[bool]]

log = logging.getLogger("bdk.cluster")


class TemporalTimers(Timers):
    def __init__(self, mount: Mount, client: Client, agent_queue: str) -> None:
        super().__init__(mount)
        self._client = client
        self._queue = agent_queue
        self._reminders: _Reminders = _Reminders(mount.host.store, self._wake, self._set)
        self._by_alarm: dict[str, Schedule] = {}
        self._firing: dict[str, asyncio.Task[float]] = {}
        self._serving: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        await super().start()
        self._serving = [asyncio.create_task(self._serve())]

    async def drain(self) -> None:
        try:
            await asyncio.gather(super().drain(), finish(list(self._firing.values())))
        finally:
            await finish(self._serving, 0)

    @activity.defn
    async def ring(self, name: str) -> float | None:
        """A firing has a task of its own, so that a restart of Temporal cuts no handler off."""
        async with heartbeats():
            if self._stopping.is_set():
                await asyncio.Future()  # Until the worker stops, and the next holder of the lease is asked.
            kind, _, lane = name.partition("/")
            if kind == "reminder":
                return await self._reminders.ring(lane)
            if name not in self._by_alarm:
                return None
            if name not in self._firing:
                self._firing[name] = asyncio.create_task(attempt(self._host, self._by_alarm[name], self._errors))
                self._firing[name].add_done_callback(lambda _: self._firing.pop(name))
            return await asyncio.shield(self._firing[name])

    async def _keep(self, schedule: Schedule) -> None:
        # A new timing is a new alarm, since the old one may sleep for long yet.
        name = f"schedule/{schedule.name}/{derived_id('at', schedule.options.cron, schedule.options.zone)}"
        self._by_alarm[name] = schedule
        while not self._stopping.is_set():
            is_set = await self._set(name, 0)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), RESET_SECONDS if is_set else 1)

    async def _set(self, name: str, due: float) -> bool:
        try:
            await start_workflow(self._client, self._queue, name, Alarm.run, name, due)
        except RPCError:
            return False
        return True

    async def _serve(self) -> None:
        while True:
            try:
                async with Worker(
                    self._client,
                    task_queue=alarms_of(self._queue),
                    activities=[self.ring],
                    max_concurrent_activities=MAX_RINGING + len(self._schedules),
                    max_heartbeat_throttle_interval=HEARTBEAT,
                    activity_task_poller_behavior=PollerBehaviorSimpleMaximum(2),
                ):
                    await asyncio.Future()
            except Exception as error:
                log.error("The Temporal worker for timers failed, and starts again: %s", describe(error))
                await asyncio.sleep(1)


class _Reminders(Lanes):
    """Sets an alarm for each of the lanes that are due soonest, and serves a lane when its alarm rings."""

    def __init__(self, store: Store, work: Work, set_alarm: SetAlarm) -> None:
        super().__init__(store, REMINDERS, work, width=MAX_RINGING)
        self._set_alarm = set_alarm
        self._trusted_until: dict[int, float] = {}

    async def ring(self, lane: str) -> float | None:
        if lane not in self._busy:
            self._busy[lane] = asyncio.create_task(self._serve(lane))
        await asyncio.shield(self._busy[lane])
        items = await self._store.lane(REMINDERS, lane, limit=1)
        return max(items[0].due, self._resting.pop(lane, 0)) if items else None

    async def _fill(self) -> None:
        heads, now = await self._store.heads(REMINDERS), time.time()
        self._trusted_until = {item: until for item, until in self._trusted_until.items() if until > now}
        for head in heads:
            if head.id not in self._trusted_until and head.due < now + AHEAD_SECONDS:
                if not await self._set_alarm(f"reminder/{head.lane}", head.due):
                    return
                # The alarm that was found may be one that is just ending, so look again once the item is late.
                self._trusted_until[head.id] = min(now + RESET_SECONDS, max(head.due, now) + 3)
