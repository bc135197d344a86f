"""In a server: finds peers, keeps connections open, and reports on them."""

import asyncio
import logging

from bdk.errors import UnavailableError, UsageError
from bdk.serving import Health, Mount
from bdk_mcp.connections.link import Link
from bdk_mcp.connections.slots import all_links
from bdk_mcp.options import ANONYMOUS_ACCOUNT
from bdk_mcp.peers import PEER_HEADER
from bdk_mcp.seams import Endpoint

_WATCH_SECONDS = 1

logger = logging.getLogger("bdk.mcp")


class Connections:
    def __init__(self, links: dict[str, Link]) -> None:
        self._links = links
        self._watchers: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        # Peers are not listening yet, and are opened when they are first wanted.
        outside = [link for link in self._links.values() if not link.connection.agent]
        self._watchers = [asyncio.create_task(_keep_open(link)) for link in outside]

    async def drain(self) -> None:
        for watcher in self._watchers:
            watcher.cancel()

    async def health(self) -> Health:
        reports = {name: _report(link) for name, link in self._links.items()}
        return Health(not any(link.error for link in self._links.values()), {"connections": reports})


def service(mount: Mount) -> Connections | None:
    links = dict(all_links(mount.host.project))
    settings = mount.server.settings
    for name, link in links.items():
        if link.connection.agent:
            link.peer = _find_peer(mount, name, link.connection.agent)
    for name, link in links.items():
        link.admits_anyone |= not settings.anonymous or bool(settings.options.get(ANONYMOUS_ACCOUNT))
        if not link.admits_anyone:
            raise UsageError(
                f"Under --allow-anonymous, anyone could use the account's MCP connection {name}. "
                f"Use --bearer-token, or behind a proxy that authenticates, add --{ANONYMOUS_ACCOUNT}."
            )
    return Connections(links) if links else None


def _find_peer(mount: Mount, name: str, slug: str) -> Endpoint | None:
    if not mount.prefix:
        logger.warning("The connection %s is left out: a server in single mode has no peers.", name)
        return None
    others = {agent.slug: agent.prefix for agent in mount.server.agents if agent.slug != mount.slug}
    if slug not in others:
        fault = "is the agent itself" if slug == mount.slug else "is not served here"
        known = ", ".join(others) or "none"
        raise UsageError(f"The connection {name} of {mount.slug} names {slug!r}, which {fault}. Peers: {known}.")
    headers = {"Authorization": f"Bearer {mount.server.token}", PEER_HEADER: mount.slug}
    return Endpoint(f"{mount.server.url}{others[slug]}/v1/mcp", headers)


async def _keep_open(link: Link) -> None:
    reported = None
    while True:
        try:
            if link.error or not link.is_open:
                await link.tools()
            reported = None
        except UnavailableError as error:
            if error.message != reported:
                logger.warning("%s", error)
            reported = error.message
        await asyncio.sleep(_WATCH_SECONDS)


def _report(link: Link) -> dict[str, object]:
    if link.error:
        return {"state": "down", "error": link.error}
    return {"state": "open", "tools": len(link.listed)} if link.is_open else {"state": "closed"}
