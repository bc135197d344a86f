"""What other packs can provide to this one, each as a `bdk.plugin.SeamSpec`. This module imports nothing heavy."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol, runtime_checkable

from attrs import Factory, field, frozen

from bdk import registry
from bdk.bundled import install_hint
from bdk.errors import UnsupportedError
from bdk.plugin import SeamSpec

ACCOUNT = "mcp.account"
"""`load` takes option values by long name, and returns an async context manager of an `Account`.

The values are those of `bdk mcp oauth` (`dir`, `slug`, and what `bdk_options` added), or empty in a running agent.
"""

DEFAULT_SERVER = "mcp.default-server"
"""`load` takes the option values of a bare `bdk mcp`, and returns an async context manager of a `ToolServer`."""


@frozen
class Endpoint:
    """A streamable HTTP MCP server."""

    url: str
    headers: Mapping[str, str] = field(default=Factory(dict), repr=False)
    grant: str | None = field(default=None, repr=False)
    """Its OAuth tokens, as this pack gave them to the account."""


class Account(Protocol):
    """The signed-in account on a control plane. Failures are `BdkError`s."""

    async def endpoint(self, name: str) -> Endpoint:
        """Where `Connection(account=True)` in `NAME.py` is served. Never answered from a cache."""

    async def store_grant(self, name: str, url: str, grant: str, oauth_urls: Sequence[str]) -> None:
        """Make `grant` the credential of the connection `name`, at `url`. Agents refresh it at `oauth_urls`."""

    async def swap_grant(self, name: str, expected: str | None, grant: str | None) -> bool:
        """Replace the grant, atomically, if it is still `expected`."""

    async def store_secrets(self, secrets: Mapping[str, str]) -> None:
        """Set these secrets of the deployment that the option values name, for `--store`. An empty one is removed."""


@runtime_checkable
class Pinned(Protocol):
    """A target that depends on the current folder or on settings implements this, for `bdk mcp install`."""

    def pinned_options(self) -> list[str]:
        """Options that reach this agent from any folder, such as `--prod --slug a --team b`. They hold no secret."""


def provider(name: str) -> Callable[[Mapping[str, Any]], AbstractAsyncContextManager[Any]] | None:
    seams = registry.installed().declared(SeamSpec)
    return registry.load(seams[name].load) if name in seams else None


def open_account(values: Mapping[str, Any]) -> AbstractAsyncContextManager[Account]:
    if opener := provider(ACCOUNT):
        return opener(values)
    raise UnsupportedError(f"This needs an account. {install_hint('target', 'prod')}", code="missing_pack")
