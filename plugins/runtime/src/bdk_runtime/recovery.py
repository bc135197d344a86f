"""The service that goes on with turns whose process is gone, and clears expired records."""

import asyncio
import logging
import time
from itertools import count

from bdk.errors import BdkError
from bdk.serving import Health, Mount
from bdk.store import Put
from bdk_runtime.background import Background
from bdk_runtime.host import AgentHost

SWEEP_SECONDS = 2
SWEEPS_PER_TIDY = 300

logger = logging.getLogger("bdk.runtime")


class Recovery:
    def __init__(self, host: AgentHost) -> None:
        self._host = host
        self._tasks = Background()
        self._fault: str | None = None

    async def start(self) -> None:
        self._tasks.start(self._watch())

    async def drain(self) -> None:
        await self._tasks.finish(0)

    async def health(self) -> Health:
        return Health(self._fault is None, {"error": self._fault} if self._fault else {})

    async def sweep(self) -> None:
        store, logs = self._host.store, self._host.logs
        held = await store.held_sessions()
        others = {stored.holder for stored in held if stored.holder and stored.holder != store.process}
        alive = {holder for holder in others if await store.is_alive(holder)}
        for stored in held:
            session_id = stored.session.session_id
            is_attended = stored.holder in alive or stored.session.root_id or logs.active(session_id)
            if not is_attended and logs.dispatcher.adopts(session_id):
                await logs.recover(session_id)

    async def _check_storage(self) -> None:
        """Reads still work on a full disk, so only a write shows health whether the fault is over."""
        if self._host.logs.has_storage_failed:
            await self._host.store.write(Put("bdk.recovery", "probe", True, expires=time.time()))
            self._host.logs.has_storage_failed = False

    async def _watch(self) -> None:
        for sweeps in count(1):
            try:
                await self.sweep()
                await self._check_storage()
                if sweeps % SWEEPS_PER_TIDY == 0:
                    await self._host.store.tidy()
                self._fault = None
            except BdkError as error:
                if error.message != self._fault:
                    logger.error("Cannot recover turns: %s", error)
                self._fault = error.message
            await asyncio.sleep(SWEEP_SECONDS)


def service(mount: Mount) -> Recovery:
    assert isinstance(mount.host, AgentHost)
    return Recovery(mount.host)
