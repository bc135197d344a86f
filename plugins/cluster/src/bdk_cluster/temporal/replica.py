"""This process as a Temporal worker: it shows that it is alive, runs activities, and asks for the lease."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from bdk.errors import InvalidError, UnavailableError, describe
from bdk.text import shorten
from bdk_cluster.plugin import TEMPORAL_API_KEY, TEMPORAL_NAMESPACE, TEMPORAL_TLS
from bdk_cluster.postgres.membership import Membership
from bdk_cluster.temporal.workflows import Alarm, Turns, Watch
from bdk_runtime.background import Background

HEARTBEAT = timedelta(seconds=1)
CALL = timedelta(seconds=3)
TASK = timedelta(seconds=2)
"""A frozen replica's open poll can swallow one workflow task. After this long, another replica gets it."""
REWATCH_SECONDS = 10

MAX_CLAIMS = 4
MAX_ACTIVITIES = 100_000
"""No limit in effect: `max_running_turns` is the limit."""

Activities = list[Callable[..., Awaitable[Any]]]

log = logging.getLogger("bdk.cluster")


async def connect(address: str) -> Client:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or "/" in host or "@" in host:
        raise InvalidError("--temporal takes HOST:PORT, such as temporal:7233.")
    key = TEMPORAL_API_KEY.get()
    try:
        return await Client.connect(
            address,
            namespace=str(TEMPORAL_NAMESPACE.get()),
            api_key=key,
            tls=bool(key) or TEMPORAL_TLS.enabled(),
            identity=f"bdk-{os.getpid()}@{os.uname().nodename}",
            runtime=Runtime(telemetry=TelemetryConfig(logging=None)),
        )
    except (RuntimeError, ValueError) as error:
        raise UnavailableError(f"Cannot reach Temporal at {address}: {shorten(str(error), 300)}") from None


async def start_workflow(
    client: Client, agent_queue: str, name: str, run: Callable[..., Awaitable[None]], *args: object, **options: Any
) -> bool:
    """Returns false if the agent has a workflow of that name already."""
    try:
        await client.start_workflow(
            run,
            args=args,
            id=f"{agent_queue}/{name}",
            task_queue=agent_queue,
            task_timeout=TASK,
            rpc_timeout=CALL,
            **options,
        )
    except WorkflowAlreadyStartedError:
        return False
    return True


@asynccontextmanager
async def heartbeats() -> AsyncIterator[None]:
    """Tell Temporal meanwhile that the current activity is alive."""
    beating = asyncio.create_task(_beat())
    try:
        yield
    finally:
        beating.cancel()


async def _beat() -> None:
    while True:
        await asyncio.sleep(HEARTBEAT.total_seconds())
        activity.heartbeat()


class Replica:
    def __init__(self, client: Client, agent_queue: str, membership: Membership) -> None:
        self._client = client
        self._queue = agent_queue
        self._membership = membership
        self._granted = asyncio.Event()
        self._background = Background()

    @asynccontextmanager
    async def running(
        self, shared: Activities, own: Activities, before_leaving: Callable[[], Awaitable[None]]
    ) -> AsyncIterator[None]:
        """Any replica may be asked for the `shared` activities. The `own` ones are asked of this one, by name."""
        # Its warnings are of missed heartbeats and cancelled activities, which are routine here.
        logging.getLogger("temporalio").setLevel(logging.ERROR)
        try:
            await self._watch_all()
        except RPCError as error:
            raise UnavailableError(f"Cannot use Temporal: {error.message}") from None
        self._background.start(self._serve(shared, own))
        try:
            yield
        finally:
            led = self._membership.leads
            try:
                await before_leaving()
                # Now that this replica writes no more, the next need not wait for its heartbeats to be missed.
                if led:
                    await self._release_lease()
            finally:
                await self._background.finish(0)

    async def try_lease(self) -> bool:
        if not self._membership.leads:
            self._granted.clear()
            with suppress(RPCError, TimeoutError):
                if await self._watch(self._membership.name, leads=True):
                    await asyncio.wait_for(self._granted.wait(), CALL.total_seconds())
        return self._membership.leads

    async def _release_lease(self) -> None:
        with suppress(RPCError):
            await self._client.get_workflow_handle(f"{self._queue}/lease").terminate(rpc_timeout=CALL)

    async def _watch(self, process: str, *, leads: bool = False) -> bool:
        return await start_workflow(self._client, self._queue, "lease" if leads else process, Watch.run, process, leads)

    async def _watch_all(self) -> None:
        """If this replica was not watched, Temporal may have lost the others' workflows too."""
        if await self._watch(name := self._membership.name):
            await asyncio.gather(*(self._watch(other) for other in await self._membership.names() if other != name))

    async def _serve(self, shared: Activities, own: Activities) -> None:
        while True:
            name = self._membership.name
            try:
                async with self._shared_worker(shared), self._own_worker(name, own):
                    await self._stay_watched(name)
            except Exception as error:
                log.error("The Temporal worker failed, and starts again: %s", describe(error))
                await asyncio.sleep(1)

    async def _stay_watched(self, name: str) -> None:
        """Returns when this replica has joined under another name."""
        loop, due = asyncio.get_running_loop(), 0.0
        while name == self._membership.name:
            if loop.time() >= due:
                try:
                    await self._watch_all()
                except (RPCError, UnavailableError) as error:
                    log.warning("No failover is possible for now: %s", describe(error))
                due = loop.time() + REWATCH_SECONDS
            await asyncio.sleep(0.25)

    def _shared_worker(self, shared: Activities) -> Worker:
        # One poll and no cache, so that a replica that freezes keeps as little as possible from the others.
        return Worker(
            self._client,
            task_queue=self._queue,
            workflows=[Alarm, Turns, Watch],
            activities=shared,
            max_concurrent_activities=MAX_CLAIMS,
            max_heartbeat_throttle_interval=HEARTBEAT,
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            workflow_runner=UnsandboxedWorkflowRunner(),
            max_cached_workflows=0,
            workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
        )

    def _own_worker(self, name: str, own: Activities) -> Worker:
        @activity.defn
        async def attend(leads: bool) -> None:
            if leads and not self._membership.leads and name == self._membership.name:
                await self._membership.lead()
                self._granted.set()
            await _beat()

        @activity.defn
        async def answer() -> None:
            pass

        return Worker(
            self._client,
            task_queue=name,
            activities=[attend, answer, *own],
            max_concurrent_activities=MAX_ACTIVITIES,
            max_heartbeat_throttle_interval=HEARTBEAT,
        )
