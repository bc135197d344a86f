"""A server's life: open the agents, serve, drain."""

import asyncio
import contextlib
import gc
import logging
import socket
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from attrs import frozen
from starlette.types import ASGIApp

from bdk.interpreter import project_launch
from bdk.serving import ListedAgent, ServerSettings
from bdk_runtime.loading.discovery import Location
from bdk_runtime.loading.dotenv import has_env
from bdk_server.access import PROXIED, Access
from bdk_server.logs import LogStyle, take_over_logging
from bdk_server.server import AgentServer
from bdk_server.web.running import HttpServer

log = logging.getLogger("bdk.server")


@frozen(kw_only=True)
class Plan:
    settings: ServerSettings
    locations: list[Location]
    single: bool
    state_root: Path | None
    url: str
    grace: float
    log_style: LogStyle
    siblings: tuple[ListedAgent, ...] = ()


async def serve(
    plan: Plan,
    listener: socket.socket,
    access: Access,
    *,
    ready: Callable[[AgentServer], object],
    stopped: Callable[[], Awaitable[object]],
    wrap: Callable[[AgentServer], ASGIApp] = lambda server: server,
    also: socket.socket | None = None,
) -> None:
    """The environment of a sole agent is this process's, and must be loaded already."""
    raise_file_limit()
    server = AgentServer(plan.settings, plan.url, access, take_over_logging(plan.log_style))
    server.siblings += plan.siblings
    async with contextlib.AsyncExitStack() as stack:
        await _open_agents(server, plan, stack)
        await stack.enter_async_context(server.running())
        if plan.settings.dev:
            from bdk_server.reloading import reloading

            await stack.enter_async_context(reloading(server.mounts, owns_environment=len(plan.locations) == 1))
        if access.proxied and not (access.has_token or plan.settings.anonymous):
            log.warning(PROXIED)
        http = await stack.enter_async_context(HttpServer(wrap(server), listener, also=also).running())
        gc.freeze()  # What start-up made lives for good, and need not be scanned again.
        stop = asyncio.ensure_future(stopped())
        await asyncio.sleep(0)  # A signal sent as soon as the address shows must find its handler.
        ready(server)
        await stop
        if not plan.siblings:  # A worker's parent has said it.
            log.info("Shutting down. Running turns have %g s to finish.", plan.grace)
        deadline = time.monotonic() + plan.grace
        http.stop_accepting()
        await server.drain(plan.grace)
        await http.finish(deadline - time.monotonic())


async def _open_agents(server: AgentServer, plan: Plan, stack: contextlib.AsyncExitStack) -> None:
    apart = [location for location in plan.locations if len(plan.locations) > 1 and _needs_worker(location.root)]
    workers = []
    if apart:
        from bdk_server.workers.supervisor import Worker

        workers = [await stack.enter_async_context(Worker(plan, each, server.access).running()) for each in apart]
    for location in plan.locations:
        if location not in apart:
            await server.open_mount(stack, location, plan.state_root, "" if plan.single else f"/{location.slug}")
    for worker in workers:
        await worker.started()
        server.served[worker.listed.prefix] = worker


def _needs_worker(root: Path) -> bool:
    return has_env(root) or project_launch(root) is not None


def raise_file_limit() -> None:
    """Each live turn holds two sockets, and the usual soft limit is 256 or 1,024."""
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 10_240 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
