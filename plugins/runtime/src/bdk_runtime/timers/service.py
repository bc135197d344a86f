"""The server's clock. With no schedules and no reminders it imports and does next to nothing."""

import asyncio
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from bdk.serving import Health, Mount, Service
from bdk.store import QueueItem
from bdk_runtime.channels.lanes import Lanes, finish
from bdk_runtime.host import AgentHost
from bdk_runtime.timers import REMINDERS

if TYPE_CHECKING:
    from bdk_runtime.timers.schedules import Schedule

POLL_SECONDS = 5.0


@runtime_checkable
class Timekeeper(Protocol):
    """A dispatcher that also says when schedules and reminders fire."""

    def timers(self, mount: Mount) -> Service: ...


def service(mount: Mount) -> Service | None:
    if mount.server.settings.dev:
        return None
    if isinstance(mount.host, AgentHost) and isinstance(dispatcher := mount.host.logs.dispatcher, Timekeeper):
        return dispatcher.timers(mount)
    return Timers(mount)


class Timers:
    def __init__(self, mount: Mount) -> None:
        self._mount = mount
        self._host = mount.host
        self._reminders = Lanes(mount.host.store, REMINDERS, self._wake, width=32, poll=POLL_SECONDS)
        self._schedules: list[asyncio.Task[None]] = []
        self._stopping = asyncio.Event()
        self._errors: dict[str, str] = {}

    async def start(self) -> None:
        self._reminders.start()
        schedules = self._host.project.values("schedules").values()
        if not self._mount.server.settings.options.get("no-schedules"):
            self._schedules = [asyncio.create_task(self._keep(schedule)) for schedule in schedules]

    async def drain(self) -> None:
        self._stopping.set()
        await asyncio.gather(self._reminders.drain(), finish(self._schedules))

    async def health(self) -> Health:
        stats = await self._host.store.queue_stats(REMINDERS)
        return Health(
            details={
                "schedules": len(self._schedules),
                "reminders": stats.waiting,
                "parked": stats.parked,
                "lastErrors": self._errors,
            }
        )

    async def _keep(self, schedule: "Schedule") -> None:
        from bdk_runtime.timers.schedules import keep

        await keep(self._host, schedule, self._stopping, self._errors)

    async def _wake(self, items: list[QueueItem]) -> None:
        from bdk_runtime.channels.caps import meter_of
        from bdk_runtime.timers.wakes import work

        await work(self._host, meter_of(self._mount), items[0])
