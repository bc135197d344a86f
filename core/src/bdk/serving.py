"""What a server hands to the routers and services of packs."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from attrs import Factory, frozen

from bdk.host import Host
from bdk.sessions import Caller


@frozen(kw_only=True)
class ServerSettings:
    dev: bool = False
    anonymous: bool = False
    public_url: str | None = None
    options: Mapping[str, Any] = Factory(dict)
    """The values of `serve`'s options by long name, including those that packs added."""


@frozen
class Health:
    ok: bool = True
    details: dict[str, Any] = Factory(dict)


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
    def mounts(self) -> Sequence["Mount"]: ...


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

    def caller(self, scope: Mapping[str, Any]) -> Caller:
        """Who made the request with this ASGI scope. Raises `UnauthenticatedError` or `ForbiddenError`."""
