"""One open session with a server. The SDK's client must begin and end in one task, so it gets its own."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx2
from mcp import Client, MCPError, types
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from bdk import registry
from bdk.errors import describe
from bdk.text import shorten
from bdk_mcp.connections.link import Link, LinkError
from bdk_mcp.connections.transports import HTTP_STATUS, Clues, open_transport
from bdk_mcp.oauth.flow import remember_scopes

MAX_TOOLS = 10_000
_MAX_PAGES = 1000


class Live:
    def __init__(self, link: Link, auth: httpx2.Auth | None = None) -> None:
        self.is_stale = False
        """Whether the list of tools may have changed."""
        self._link = link
        self._clues = Clues()
        self._client: Client | None = None
        self._failure: BaseException = ConnectionClosedError(types.CONNECTION_CLOSED, "Connection closed")
        self._settled = asyncio.Event()
        self._closing = asyncio.Event()
        self._requests = 0
        self._is_rejected = False
        """It then stays until its other requests have their answers, which say whether they ran."""
        self._task = asyncio.create_task(self._hold(auth))

    @property
    def is_open(self) -> bool:
        return self._client is not None and not (self._closing.is_set() or self._is_rejected)

    @property
    def has_ended(self) -> bool:
        return self._task.done()

    async def list_tools(self) -> list[types.Tool]:
        self.is_stale = False
        tools: dict[str, types.Tool] = {}
        cursor = None
        async with self._using() as client:
            if client.server_capabilities.tools is None:
                return []
            for _ in range(_MAX_PAGES):
                page = await client.list_tools(cursor=cursor)
                tools |= {tool.name: tool for tool in page.tools}
                if len(tools) > MAX_TOOLS:
                    break
                if not (cursor := page.next_cursor):
                    return list(tools.values())
        raise LinkError(f"Its list of tools is over the limit of {MAX_TOOLS} tools or {_MAX_PAGES} pages.")

    async def call(self, tool: str, arguments: dict[str, Any], meta: Any) -> types.CallToolResult:
        async with self._using() as client:
            return await client.call_tool(tool, arguments, meta=meta or None)

    def close(self) -> None:
        if not self._closing.is_set() and not self._settled.is_set():
            self._task.cancel()
        self._closing.set()

    async def aclose(self) -> None:
        self.close()
        await asyncio.wait([self._task])

    async def _hold(self, auth: httpx2.Auth | None) -> None:
        client = Client(
            open_transport(self._link, self._clues, self._closing.set, auth),
            client_info=types.Implementation(name="bdk", version=registry.version()),
            message_handler=self._hear,
            cache=None,
            # A tool that ran must not look as if it had failed.
            validate_tool_results=False,
        )
        try:
            async with client:
                self._client = client
                self._settled.set()
                await self._closing.wait()
        except Exception as error:
            self._failure = error
        finally:
            self._closing.set()
            self._settled.set()

    async def _hear(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self.is_stale = True

    @asynccontextmanager
    async def _using(self) -> AsyncIterator[Client]:
        await self._settled.wait()
        if self._client is None or self._closing.is_set():
            raise LinkError(str(await self._explain(self._failure)), unsent=True, lost=True)
        self._requests += 1
        try:
            yield self._client
        except Exception as error:
            raise await self._explain(error) from None
        finally:
            self._requests -= 1
            if self._is_rejected and not self._requests:
                self.close()

    async def _explain(self, error: BaseException) -> LinkError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, AuthorizationRequiredError):
            with suppress(Exception):
                await remember_scopes(self._link, error.challenge)
            return LinkError(f"{str(error).rstrip('.')}. Run bdk mcp oauth {self._link.name}.")
        if isinstance(error, SessionNotFoundError):
            self._is_rejected = True
            return LinkError("The server has forgotten the session.", unsent=True, lost=True)
        if isinstance(error, MCPError) and error.data == {HTTP_STATUS: 401}:
            self._is_rejected = True  # Opening again reads the credential again, which may have been replaced.
            return LinkError(str(error), unsent=True, lost=True)
        if isinstance(error, ConnectionClosedError):
            self.is_stale = True
            if isinstance(cause := error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
                self.close()
                unsent = cause.request.method == "POST"  # A GET resumes the stream of a request that did arrive.
                return LinkError(f"Cannot reach the server ({str(cause) or 'timed out'}).", unsent=unsent, lost=True)
            said = f" Its last words: {self._clues.stderr}" if self._clues.stderr else ""
            return LinkError(f"The server closed the connection.{said}", lost=True)
        message = shorten(str(error) if isinstance(error, MCPError | OAuthError) else describe(error), 2000)
        return LinkError(message, lost=isinstance(error, MCPError) and _hides_the_outcome(error))


def _hides_the_outcome(error: MCPError) -> bool:
    """An answer that cannot be read, or a gateway's in its place."""
    return error.code == types.PARSE_ERROR or error.data in [{HTTP_STATUS: status} for status in (500, 502, 503, 504)]
