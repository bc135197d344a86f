"""The agents of one server, and the ASGI app that leads to them."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Collection, Mapping
from pathlib import Path
from typing import Any, Protocol

from starlette.types import Receive, Scope, Send

from bdk import registry
from bdk.plugin import RouterSpec
from bdk.redaction import redactor
from bdk.serving import ListedAgent, ServerSettings
from bdk.sessions import Caller
from bdk_runtime.backends import server_options
from bdk_runtime.host import open_host
from bdk_runtime.loading.discovery import Location
from bdk_server.access import Access
from bdk_server.contributions import Contributions
from bdk_server.logs import LogHandler, LogRing
from bdk_server.mount import MIN_DRAIN_SECONDS, AgentMount, load_valid
from bdk_server.routing import Routes, dispatch
from bdk_server.services import Services


class Served(Protocol):
    """An agent, in this process or in a worker."""

    @property
    def listed(self) -> ListedAgent: ...

    @property
    def has_webhooks(self) -> bool: ...

    async def handle(self, path: str, scope: Scope, receive: Receive, send: Send) -> None:
        """`path` is relative to the agent's prefix."""

    async def health(self) -> dict[str, Any]: ...

    async def drain(self, timeout: float) -> None: ...


class AgentServer:
    """Add agents, then enter `running`."""

    def __init__(self, settings: ServerSettings, url: str, access: Access, log_handler: LogHandler) -> None:
        self.settings = settings
        self.url = url
        self.access = access
        self.token = access.own_token
        self.contributions = Contributions(registry.installed())
        self.mounts: list[AgentMount] = []
        self.served: dict[str, Served] = {}
        """By prefix."""
        self.siblings: list[ListedAgent] = []
        """In a worker, the agents that its parent serves beside this one."""
        self.routes = Routes([])
        self._broken_routers: dict[str, str] = {}
        self._services = Services(self.contributions)
        self._starting = asyncio.Lock()
        self._log_handler = log_handler
        redactor.learn_named(settings.options)
        redactor.learn_environment()

    @property
    def agents(self) -> list[ListedAgent]:
        listed = [*(agent.listed for agent in self.served.values()), *self.siblings]
        return sorted(listed, key=lambda agent: agent.slug)

    @property
    def is_worker(self) -> bool:
        return bool(self.siblings)

    @property
    def routers(self) -> Collection[str]:
        return self.routes.names

    def caller(self, scope: Mapping[str, Any]) -> Caller:
        return self.access.caller(scope)

    def is_loopback(self, scope: Mapping[str, Any]) -> bool:
        return self.access.is_loopback(scope)

    async def open_mount(
        self, stack: contextlib.AsyncExitStack, location: Location, state_root: Path | None, prefix: str
    ) -> AgentMount:
        ring = LogRing(location.slug)
        self._log_handler.rings.append(ring)
        with ring.current():
            project, state_dir = load_valid(location.root), location.state_dir(state_root)
            options = server_options(self.settings.options, location.slug)
            redactor.learn(options["store"])
            opening = open_host(project, state_dir, embedded=self.settings.dev, options=options)
            host = await stack.enter_async_context(opening)
            await host.warm()
        mount = self.served[prefix] = AgentMount(self, prefix, host, ring)
        self.mounts.append(mount)
        return mount

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self.access.has_webhooks = any(agent.has_webhooks for agent in self.served.values())
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(self._services.drain, MIN_DRAIN_SECONDS)
            for mount in self.mounts:
                await stack.enter_async_context(mount.running())
            self._services.build(self, None)
            self.routes = Routes(self.contributions.build(RouterSpec, self, None, self._broken_routers))
            # One agent's routers now, so that their imports are paid for and broken ones named before any request.
            for mount in self.mounts[:1]:
                mount.routes()
            await self.start_services()
            self.contributions.starting = False
            yield

    async def start_services(self) -> None:
        """The server's own leased services run once it holds the state of any agent in this process."""
        async with self._starting:
            await self._services.start(leased=any(mount.leased for mount in self.mounts))

    async def drain(self, timeout: float) -> None:
        agents = (agent.drain(timeout) for agent in self.served.values())
        await asyncio.gather(self._services.drain(max(timeout, MIN_DRAIN_SECONDS), only_leased=True), *agents)

    async def own_health(self) -> dict[str, Any]:
        """Without the agents'."""
        services = await self._services.health()
        well = all(report["ok"] for report in services.values()) and not self._broken_routers
        report = {"status": "ok" if well else "degraded", "services": services}
        return dict(redactor.value(report | ({"brokenRouters": self._broken_routers} if self._broken_routers else {})))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = self
        root = scope.get("root_path", "")
        path = scope["path"].removeprefix(root)
        if agent := self.served.get(""):
            return await agent.handle(path, scope, receive, send)
        prefix = "/" + path[1:].partition("/")[0]
        if agent := self.served.get(prefix):
            # As Starlette's own mounts do, so that `request.base_url` stays the server's.
            scope.setdefault("app_root_path", root)
            scope["root_path"] = root + prefix
            return await agent.handle(path.removeprefix(prefix), scope, receive, send)
        hint = "Each agent's routes are under its own /SLUG, and /v1/agents lists them."
        return await dispatch([self.routes], path, self.caller, scope, receive, send, hint)
