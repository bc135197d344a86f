"""What a server hands to the routers and services of packs."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any, Protocol

from attrs import Factory, frozen

from bdk.errors import ForbiddenError
from bdk.host import Host
from bdk.plugin import RouterSpec
from bdk.registry import installed
from bdk.sessions import Caller
from bdk.target import LogPage


@frozen(kw_only=True)
class ServerSettings:
    dev: bool = False
    anonymous: bool = False
    local_operator: bool = False
    """Whether the server asks for no token, and so may take any program on this machine for its operator."""
    public_url: str | None = None
    options: Mapping[str, Any] = Factory(dict)
    """The values of `serve`'s options by long name, including those that packs added."""


def has_playground(settings: ServerSettings) -> bool:
    """Whether a pack serves a page at each agent's `/playground`."""
    return not settings.options.get("no-playground") and _is_declared("playground")


@cache
def _is_declared(router: str) -> bool:
    return router in installed().declared(RouterSpec)


@frozen
class Health:
    ok: bool = True
    details: dict[str, Any] = Factory(dict)


@frozen(kw_only=True)
class ListedAgent:
    slug: str
    prefix: str
    name: str
    description: str = ""
    model: str | None = None


class Service(Protocol):
    async def start(self) -> None: ...

    async def drain(self) -> None:
        """Take no new work, finish or store what is under way, and stop."""

    async def health(self) -> Health: ...


class Server(Protocol):
    @property
    def settings(self) -> ServerSettings: ...

    @property
    def url(self) -> str:
        """Where this machine reaches the server."""

    @property
    def token(self) -> str:
        """An operator's bearer token, made for this run, with which packs call `url`. Never show or store it."""

    @property
    def agents(self) -> Sequence[ListedAgent]:
        """Every agent that is served, including those in worker processes."""

    @property
    def mounts(self) -> Sequence["Mount"]:
        """The agents in this process."""

    @property
    def is_worker(self) -> bool:
        """Whether this process serves one agent for its parent process, which is the server that users see."""

    @property
    def routers(self) -> Collection[str]:
        """The names of the mounted routers of server scope. Ask while handling a request, when all are built."""

    def caller(self, scope: Mapping[str, Any]) -> Caller:
        """As `Mount.caller`."""

    def is_loopback(self, scope: Mapping[str, Any]) -> bool:
        """As `Mount.is_loopback`."""


class Mount(Protocol):
    """One agent in a server. Its routers' paths are relative to `prefix`."""

    @property
    def server(self) -> Server: ...

    @property
    def slug(self) -> str: ...

    @property
    def prefix(self) -> str:
        """`/slug`, or empty in single mode."""

    @property
    def host(self) -> Host: ...

    @property
    def services(self) -> Mapping[str, Service]:
        """This agent's services by name, for a router that works with one."""

    @property
    def routers(self) -> Collection[str]:
        """The names of this agent's mounted routers. Ask while handling a request, when all are built."""

    @property
    def leased(self) -> bool:
        """Whether this server holds the agent's state, and so runs the leased services."""

    def logs(self, after: int = 0) -> LogPage:
        """The agent's recent log entries. They are for the operator alone."""

    def is_loopback(self, scope: Mapping[str, Any]) -> bool:
        """Whether the request truly began on this machine: not through a proxy, and not from another site's page."""

    def caller(self, scope: Mapping[str, Any]) -> Caller:
        """Who made the request with this ASGI scope. Raises `UnauthenticatedError` or `ForbiddenError`."""


def require_operator(caller: Caller, action: str = "use this route") -> None:
    if not caller.is_operator:
        raise ForbiddenError(f"Only the operator may {action}. Use the server's bearer token.")
