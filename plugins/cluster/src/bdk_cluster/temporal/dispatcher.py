"""Has Temporal say when and where a session's turns run. The store's version checks remain the fence."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import count

from temporalio import activity
from temporalio.client import Client
from temporalio.service import RPCError

from bdk.errors import BdkError, UnavailableError, UsageError
from bdk.serving import Mount, Service
from bdk_cluster.postgres.store import PostgresStore
from bdk_cluster.temporal.replica import Replica, connect, heartbeats, start_workflow
from bdk_cluster.temporal.timers import TemporalTimers
from bdk_cluster.temporal.workflows import ANYWHERE, Turns
from bdk_runtime.background import Background
from bdk_runtime.dispatch import Drive, LocalDispatcher
from bdk_runtime.host import AgentHost
from bdk_runtime.sessions.requests import Stop

BRIEF_SECONDS = 1.0
"""A turn that ends sooner gets no workflow, which costs seven calls to Temporal. `fence` and `adopts` cover it."""
LOOKS_FOR_ROOM, LOOK_SECONDS = 5, 0.2
"""A full replica keeps a queued session this long before others are asked."""
REMEMBER_SECONDS = 30

log = logging.getLogger("bdk.cluster")


@asynccontextmanager
async def open_dispatcher(address: str, host: AgentHost) -> AsyncIterator["TemporalDispatcher"]:
    store = host.store
    if not isinstance(store, PostgresStore):
        raise UsageError("--temporal needs a postgresql:// store.")
    client = await connect(address)
    replica, dispatcher = Replica(client, store.schema, store.membership), TemporalDispatcher(client, host, store)
    store.lease = replica.try_lease
    working = replica.running([dispatcher.claim, dispatcher.fence], [dispatcher.drive], before_leaving=store.aclose)
    async with dispatcher.running(), working:
        yield dispatcher


class TemporalDispatcher(LocalDispatcher):
    """A turn takes one of this replica's places, or else waits in Temporal for any replica's."""

    def __init__(self, client: Client, host: AgentHost, store: PostgresStore) -> None:
        super().__init__(lambda: host.project.agent)
        self._client = client
        self._host = host
        self._store = store
        self._background = Background()
        self._driven: Counter[str] = Counter()
        """The sessions whose activity is here. One that timed out may briefly overlap the next."""
        self._reported: set[str] = set()
        self._unheld = 0
        self._is_reachable = True

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._background.start(self._keep_count())
        try:
            yield
        finally:
            await self._background.finish(0)

    @property
    def queued(self) -> int:
        return super().queued + self._unheld

    def dispatch(self, session_id: str, drive: Drive) -> None:
        super().dispatch(session_id, partial(self._run_followed, session_id, drive))
        if session_id in self._queued and self._is_reachable:
            self._background.start(self._hand_on(session_id))

    def adopts(self, session_id: str) -> bool:
        """Its replica may have died before it had a workflow. If that does not help, Temporal is away or behind."""
        if session_id in self._reported:
            return self.has_room
        self._reported.add(session_id)
        self._background.start(self._wake(session_id, ANYWHERE))
        return False

    def timers(self, mount: Mount) -> Service:
        return TemporalTimers(mount, self._client, self._store.schema)

    @activity.defn
    async def claim(self, session_id: str) -> str | None:
        """Take the session, unless a live replica has it or this one is full."""
        async with heartbeats():
            if (place := await self._place_of(session_id)) != ANYWHERE:
                return place
            for _ in range(LOOKS_FOR_ROOM):
                if self.has_room:
                    await self._host.logs.recover(session_id)
                if self._host.logs.active(session_id):
                    return self._store.process
                await asyncio.sleep(LOOK_SECONDS)
        return ANYWHERE

    @activity.defn
    async def drive(self, session_id: str) -> str | None:
        """Follow the session's turns. They have a task of their own, so that a restart of Temporal cuts none off."""
        try:
            async with heartbeats():
                await self._see_through(session_id)
                if (place := await self._place_of(session_id)) == self._store.process:
                    await self._host.logs.recover(session_id)  # It was dropped after a failed write.
                return place
        except asyncio.CancelledError:
            if (details := activity.cancellation_details()) and details.cancel_requested:
                await self._host.desk.submit(Stop(session_id, drop_waiting=True))
            raise

    @activity.defn
    async def fence(self, process: str) -> None:
        await self._store.membership.fence(process)
        if process != self._store.process:
            self._background.start(self._take_orphans(process))

    async def _take_orphans(self, process: str) -> None:
        """As many as there is room for, since they have waited long enough. Workflows place the rest."""
        with suppress(UnavailableError):
            for stored in await self._store.held_sessions():
                if stored.holder == process and self.has_room:
                    await self._host.logs.recover(stored.session.session_id)

    async def _see_through(self, session_id: str) -> None:
        logs = self._host.logs
        self._driven[session_id] += 1
        try:
            while logs.active(session_id):
                task = self._running.get(session_id)
                await (asyncio.wait([task]) if task else logs.changed(session_id))
        finally:
            self._driven[session_id] -= 1
            if not self._driven[session_id]:
                del self._driven[session_id]

    async def _place_of(self, session_id: str) -> str | None:
        """`None` if the session has no work."""
        stored = await self._store.session(session_id)
        if stored is None or not stored.session.running:
            return None
        return stored.holder if stored.holder and await self._store.is_alive(stored.holder) else ANYWHERE

    async def _run_followed(self, session_id: str, drive: Drive) -> None:
        def follow() -> None:
            if session_id not in self._driven:
                self._background.start(self._wake(session_id, self._store.process))

        timer = asyncio.get_running_loop().call_later(BRIEF_SECONDS, follow)
        try:
            await drive()
        finally:
            timer.cancel()

    async def _hand_on(self, session_id: str) -> None:
        logs, stored_until = self._host.logs, 0
        session = logs.active(session_id)
        if session is None or session.overrides or session.session.purpose:
            return  # An eval's stand-ins are in this process.
        with suppress(BdkError):  # Whoever holds it then, the workflow finds out.
            while stored_until < session.next_index:
                stored_until = session.next_index
                await session.stored()
            if session_id not in self._queued or logs.active(session_id) is not session:
                return
            self._unheld += 1
            await logs.release(session)
        await self._wake(session_id, ANYWHERE)

    async def _wake(self, session_id: str, place: str) -> None:
        """Start the session's workflow or signal it, as soon as Temporal can be reached."""
        signal = {"start_signal": "wake", "start_signal_args": [place]}
        while True:
            try:
                await start_workflow(
                    self._client, self._store.schema, session_id, Turns.run, session_id, None, **signal
                )
            except RPCError as error:
                if self._is_reachable:
                    log.warning("Cannot use Temporal, so turns stay on this replica for now: %s", error.message)
                self._is_reachable = False
            else:
                self._is_reachable = True
                return
            await asyncio.sleep(1)
            if place != ANYWHERE and session_id not in self._running:
                return

    async def _keep_count(self) -> None:
        for seconds in count(1):
            await asyncio.sleep(1)
            if seconds % REMEMBER_SECONDS == 0:
                self._reported.clear()
            if self._unheld or not self.has_room:
                with suppress(UnavailableError):
                    self._unheld = await self._store.unheld_count()
