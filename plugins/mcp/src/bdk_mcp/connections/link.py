"""One connection over time: it opens on demand, and opens again after its server went away."""

import asyncio
import logging
import os
import re
import time
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bdk.backoff import Backoff
from bdk.errors import ForbiddenError, ToolError, UnavailableError, describe
from bdk.sessions import is_anyone
from bdk.threads import in_thread
from bdk_mcp.connections.definition import Connection
from bdk_mcp.options import ANONYMOUS_ACCOUNT
from bdk_mcp.seams import Endpoint

if TYPE_CHECKING:
    from mcp import types

    from bdk_mcp.connections.live import Live

LISTING_SECONDS = 30
"""How long a list of tools is trusted, unless the server says that it changed."""
RETRY_WAIT_SECONDS = 2
"""How long a turn waits for its own new try at a server that is down."""
MAX_PAUSE_SECONDS = 30
_SECRET_KINDS = ("ACCESS_TOKEN", "REFRESH_TOKEN", "CLIENT_ID", "BINDING")

logger = logging.getLogger("bdk.mcp")


class LinkError(Exception):
    """A failure in words. `unsent` means that the server surely did not get the request."""

    def __init__(self, message: str, *, unsent: bool = False, lost: bool = False) -> None:
        super().__init__(message)
        self.unsent = unsent
        self.lost = lost
        """Whether the request or its answer was lost on the way, rather than refused by the tool's server."""


class Link:
    def __init__(self, name: str, connection: Connection, root: Path) -> None:
        self.name = name
        self.connection = connection
        self.root = root
        self.peer: Endpoint | None = None
        """Set by the server that has the peer."""
        self.admits_anyone = not connection.account
        """For an account's connection, set by a server that has no anonymous callers or was told to allow them."""
        self.error: str | None = None
        self.listed: list[types.Tool] = []
        self._live: Live | None = None
        self._opened: set[Live] = set()
        self._refreshing: asyncio.Task[None] | None = None
        self._due = 0.0
        self._backoff = Backoff(0.5, MAX_PAUSE_SECONDS, at_once=True)
        self._calls = 0
        self._is_closed = False

    @property
    def oauth_secrets(self) -> dict[str, str]:
        """The names of the variables that hold a deployment's tokens, by kind."""
        return {kind: f"MCP_OAUTH_{re.sub('[^A-Z0-9]', '_', self.name.upper())}_{kind}" for kind in _SECRET_KINDS}

    @property
    def secret_names(self) -> list[str]:
        stored = self.oauth_secrets.values() if self.connection.oauth else ()
        return [*self.connection.variables, *(name for name in stored if name in os.environ)]

    @property
    def is_open(self) -> bool:
        return self._live is not None and self._live.is_open

    def admits(self, principal: str) -> bool:
        return self.admits_anyone or not is_anyone(principal)

    def require_admitted(self, principal: str) -> None:
        if not self.admits(principal):
            raise ForbiddenError(f"Anonymous callers can use {self.name} only under --{ANONYMOUS_ACCOUNT}.")

    async def tools(self) -> "list[types.Tool]":
        """Those that pass the filters. The list is the same object until it changes."""
        if self._is_closed:
            raise UnavailableError(f"The MCP connection {self.name} is closed.")
        if self._refreshing is None and self._needs_refresh():
            self._refreshing = asyncio.create_task(self._refresh())
            if self.error:
                await asyncio.wait([self._refreshing], timeout=RETRY_WAIT_SECONDS)
        if self._refreshing and not self.error:
            await asyncio.wait([self._refreshing])
        if self.error:
            message = f"The MCP connection {self.name} is unavailable: {self.error}"
            raise UnavailableError(message, code="connection_unavailable")
        return self.listed

    async def call(self, tool: str, arguments: dict[str, Any], meta: dict[str, Any]) -> "types.CallToolResult":
        """A call that may have arrived is repeated only if it reads."""
        may_repeat = True
        while True:
            found = next((each for each in await self.tools() if each.name == tool), None)
            if found is None or self._live is None:
                raise ToolError(f"The MCP connection {self.name} has no tool {tool!r}.")
            live = self._live
            self._calls += 1
            try:
                return await live.call(tool, arguments, meta)
            except LinkError as error:
                is_safe = error.unsent or reads(found)
                if not (error.lost and is_safe and may_repeat):
                    doubt = " The call may have taken effect." if error.lost and not is_safe else ""
                    raise ToolError(f"{self.name}: {self.without_secrets(str(error))}{doubt}") from None
            finally:
                self._calls -= 1
            may_repeat = False

    async def aclose(self) -> None:
        self._is_closed = True
        if self._refreshing:
            self._refreshing.cancel()
        await asyncio.gather(*(live.aclose() for live in self._opened))

    def _needs_refresh(self) -> bool:
        is_due = time.monotonic() >= self._due
        if self.error:
            return is_due
        if self._live is None or not self._live.is_open:
            return True
        # A server that is busy with a call may not answer anything else, and must not be taken for dead.
        return (is_due or self._live.is_stale) and not self._calls

    async def _refresh(self) -> None:
        try:
            await in_thread(lambda: import_module("bdk_mcp.connections.live"))
            async with asyncio.timeout(self.connection.connect_timeout):
                offered = await self._list()
        except (LinkError, TimeoutError) as error:
            self._fail(str(error) or f"It gave no answer in {self.connection.connect_timeout:g} s.")
        except Exception as error:
            self._fail(describe(error))
        else:
            self._accept(offered)
        finally:
            self._refreshing = None

    async def _list(self) -> "list[types.Tool]":
        from bdk_mcp.connections.live import Live

        if self._live and self._live.is_open:
            try:
                return await self._live.list_tools()
            except LinkError:
                self._live.close()
        self._live = Live(self)
        self._opened = {self._live, *(live for live in self._opened if not live.has_ended)}
        return await self._live.list_tools()

    def _accept(self, offered: "list[types.Tool]") -> None:
        if self.error:
            logger.info("The MCP connection %s is back.", self.name)
        self.error, self._due = None, time.monotonic() + LISTING_SECONDS
        self._backoff.succeeded()
        kept = [tool for tool in offered if self.connection.allows(tool.name, reads=reads(tool))]
        if kept != self.listed or not kept:
            self.listed = kept
            if unknown := self.connection.unmatched([tool.name for tool in offered]):
                logger.warning("The MCP connection %s has no tool that matches %s.", self.name, ", ".join(unknown))

    def _fail(self, cause: str) -> None:
        if self._live:
            self._live.close()
        self.error = self.without_secrets(cause)
        self._due = time.monotonic() + self._backoff.failed()

    def without_secrets(self, text: str) -> str:
        for name in self.secret_names:
            if len(value := os.environ.get(name, "").strip()) >= 4:
                text = text.replace(value, f"${{{name}}}")
        return text


def reads(tool: "types.Tool") -> bool:
    return bool(tool.annotations and tool.annotations.read_only_hint)
