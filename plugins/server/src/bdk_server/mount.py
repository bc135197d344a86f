"""One agent in this process: its host, routers, services and logs."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from starlette.types import Receive, Scope, Send

from bdk.errors import describe
from bdk.events import TURN_ENDS, Event
from bdk.plugin import RouterSpec
from bdk.project import Project
from bdk.redaction import redactor
from bdk.serving import ListedAgent, Service
from bdk.sessions import Caller, Session
from bdk.store import SharedStore
from bdk.target import LogPage
from bdk_runtime.host import AgentHost
from bdk_runtime.loading.loader import load_project, require_valid
from bdk_server.logs import LogRing
from bdk_server.routing import Routes, dispatch
from bdk_server.services import Services

if TYPE_CHECKING:
    from bdk_server.server import AgentServer

log = logging.getLogger("bdk.server")

LEASE_POLL_SECONDS = 0.5
RELOAD_DRAIN_SECONDS = 5
MIN_DRAIN_SECONDS = 3


def load_valid(root: Path) -> Project:
    project = load_project(root)
    redactor.learn_environment()
    require_valid(project)
    for warning in project.diagnostics:
        log.warning("%s", f"{warning.place} {warning.message} {warning.remedy}".strip())
    return project


class AgentMount:
    def __init__(self, server: "AgentServer", prefix: str, host: AgentHost, ring: LogRing) -> None:
        self.server = server
        self.slug = ring.slug
        self.prefix = prefix
        self.host = host
        self.ring = ring
        self.leased = False
        self.reload_error: str | None = None
        self._services = Services(server.contributions)
        self._routes: Routes | None = None
        self._broken_routers: dict[str, str] = {}
        self._changing = asyncio.Lock()
        self._standby: asyncio.Task[None] | None = None
        self._is_draining = False
        if isinstance(host.store, SharedStore):
            host.store.observe(self)

    @property
    def services(self) -> Mapping[str, Service]:
        return self._services.by_name

    @property
    def routers(self) -> Collection[str]:
        return self.routes().names

    @property
    def listed(self) -> ListedAgent:
        project = self.host.project
        about = {"name": project.name, "description": project.agent.description, "model": self.host.model_name}
        return ListedAgent(slug=self.slug, prefix=self.prefix, **about)

    @property
    def has_webhooks(self) -> bool:
        return any(part.info.details.get("webhook") for part in self.host.project.parts.get("channels", {}).values())

    def caller(self, scope: Mapping[str, Any]) -> Caller:
        return self.server.access.caller(scope)

    def is_loopback(self, scope: Mapping[str, Any]) -> bool:
        return self.server.access.is_loopback(scope)

    def logs(self, after: int = 0) -> LogPage:
        return self.ring.page(after)

    def routes(self) -> Routes:
        """Built on first use, since that costs far more than loading an agent does."""
        if self._routes is None:
            self._routes = Routes([])  # What a factory sees if it asks too early.
            self._broken_routers = {}
            with self.ring.current():
                built = self.server.contributions.build(RouterSpec, self, self.host.project, self._broken_routers)
                self._routes = Routes(built)
        return self._routes

    async def handle(self, path: str, scope: Scope, receive: Receive, send: Send) -> None:
        tables = [self.routes()] if self.prefix else [self.routes(), self.server.routes]
        with self.ring.current():
            await dispatch(tables, path, self.caller, scope, receive, send)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with self.host.watch(self._log_turn):
            try:
                with self.ring.current():
                    self.leased = await self.host.store.try_lease()
                    await self._start_services()
                    if not self.leased:
                        log.info("Another server holds this agent's state. Channels and timers start when it stops.")
                        self._standby = asyncio.create_task(self._await_lease())
                yield
            finally:
                await self.drain(0)

    async def replace_project(self, project: Project) -> None:
        """Sessions stay, and running turns finish with the project that they began with."""
        async with self._changing:
            await self.host.replace_project(project)
            await self._services.drain(RELOAD_DRAIN_SECONDS)
            await self._start_services()
            self.routes()

    async def drain(self, timeout: float) -> None:
        """Leased services bring work, so they stop at once. The others see the last turns out."""
        self._is_draining = True
        if self._standby:
            self._standby.cancel()
        with self.ring.current():
            async with self._changing:
                bringers = self._services.drain(max(timeout, MIN_DRAIN_SECONDS), only_leased=True)
                await asyncio.gather(bringers, self.host.drain(timeout))
                await self._services.drain(MIN_DRAIN_SECONDS)

    def session_changed(self, session_id: str) -> None:
        pass

    async def presumed_dead(self) -> None:
        """The lease is another's now, so stand by for it again."""
        with self.ring.current():
            async with self._changing:
                if self.leased and not self._is_draining:
                    self.leased = False
                    await self._services.drain(MIN_DRAIN_SECONDS)
                    await self._start_services()
                    self._standby = asyncio.create_task(self._await_lease())

    async def health(self) -> dict[str, Any]:
        services = await self._services.health()
        problems = {"brokenRouters": self._broken_routers, "reloadError": self.reload_error}
        well = all(report["ok"] for report in services.values()) and not any(problems.values())
        report = {"status": "ok" if well else "degraded", "leased": self.leased, "services": services}
        return dict(redactor.value(report | {name: found for name, found in problems.items() if found}))

    async def _start_services(self) -> None:
        self._services = Services(self.server.contributions)
        self._services.build(self, self.host.project)
        self._routes = None
        await self._services.start(leased=self.leased)

    async def _await_lease(self) -> None:
        while not self.leased:
            await asyncio.sleep(LEASE_POLL_SECONDS)
            try:
                async with self._changing:
                    if await self.host.store.try_lease():
                        self.leased = True
                        log.info("This server now holds the agent's state.")
                        await self._services.start(leased=True)
                        await self.server.start_services()
            except Exception as error:
                log.warning("Cannot take over the agent's state: %s", describe(error))

    def _log_turn(self, session: Session, event: Event) -> None:
        if event.type not in TURN_ENDS:
            return
        fields = {"sessionId": event.session_id, "turnId": event.turn_id, "channel": session.channel}
        with self.ring.current():
            if event.type == "turn.completed":
                log.info("Turn completed.", extra=fields)
            elif event.data["status"] == "cancelled":
                log.info("Turn cancelled.", extra=fields)
            else:
                log.warning("Turn failed: %s", event.data["message"], extra=fields)
