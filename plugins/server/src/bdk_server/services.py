"""Starts, drains and reports on the services of one agent, or of the server."""

import asyncio
import logging
from typing import Any

from bdk.errors import BdkError, describe
from bdk.plugin import ServiceSpec
from bdk.project import Project
from bdk.serving import Health, Service
from bdk_server.contributions import Contributions

log = logging.getLogger("bdk.server")

START_SECONDS = 30
HEALTH_SECONDS = 5


class Services:
    def __init__(self, contributions: Contributions) -> None:
        self.by_name: dict[str, Service] = {}
        self._contributions = contributions
        self._broken: dict[str, str] = {}
        self._leased: set[str] = set()
        self._running: set[str] = set()

    def build(self, owner: object, project: Project | None) -> None:
        for spec, service in self._contributions.build(ServiceSpec, owner, project, self._broken):
            self.by_name[spec.name] = service
            if spec.leased:
                self._leased.add(spec.name)

    async def start(self, *, leased: bool) -> None:
        """Start those that may run and have not started."""
        for name, service in self.by_name.items():
            if name in self._running or name in self._broken or (name in self._leased and not leased):
                continue
            try:
                async with asyncio.timeout(START_SECONDS):
                    await service.start()
            except Exception as error:
                self._broken[name] = describe(error)
                if self._contributions.is_fatal(error):
                    raise
                _log_failure(name, "start", error)
            else:
                self._running.add(name)

    async def drain(self, timeout: float, *, only_leased: bool = False) -> None:
        names = self._running & self._leased if only_leased else set(self._running)
        self._running -= names
        await asyncio.gather(*(self._drain(name, timeout) for name in names))

    async def health(self) -> dict[str, dict[str, Any]]:
        reports = {name: {"ok": True, "state": "standby"} for name in self.by_name}
        reports |= {name: {"ok": False, "state": "failed", "error": error} for name, error in self._broken.items()}
        running = list(self._running)
        for name, health in zip(running, await asyncio.gather(*map(self._health, running)), strict=True):
            reports[name] = {"state": "running", **health.details, "ok": health.ok}
        return reports

    async def _drain(self, name: str, timeout: float) -> None:
        try:
            async with asyncio.timeout(timeout):
                await self.by_name[name].drain()
        except Exception as error:
            _log_failure(name, "drain", error)

    async def _health(self, name: str) -> Health:
        try:
            async with asyncio.timeout(HEALTH_SECONDS):
                return await self.by_name[name].health()
        except Exception as error:
            return Health(ok=False, details={"error": describe(error)})


def _log_failure(name: str, step: str, error: Exception) -> None:
    trace = None if isinstance(error, BdkError | TimeoutError) else error
    cause = "it took too long." if isinstance(error, TimeoutError) else describe(error)
    log.error("The service '%s' failed to %s: %s", name, step, cause, exc_info=trace)
