"""A connection's tools as the model sees them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from bdk.context import Context
from bdk.sessions import Session
from bdk.tools import Effect, Tool
from bdk_mcp.connections.handle import Handle
from bdk_mcp.connections.link import Link, reads
from bdk_mcp.connections.names import model_names

if TYPE_CHECKING:
    from mcp import types


class ConnectionTools:
    """A `hidden` one offers nothing, and is there to close its link."""

    def __init__(self, link: Link, *, hidden: bool) -> None:
        self._link = link
        self._hidden = hidden
        self._listed: list[types.Tool] | None = None
        self._tools: list[Tool] = []

    async def tools(self, session: Session | None) -> Sequence[Tool]:
        if self._hidden or (session and not self._link.admits(session.principal)):
            return []
        listed = await self._link.tools()
        if listed is not self._listed:
            names = model_names(self._link.name, [tool.name for tool in listed])
            self._listed, self._tools = listed, [self._adapt(tool, names[tool.name]) for tool in listed]
        return self._tools

    async def aclose(self) -> None:
        await self._link.aclose()

    def _adapt(self, tool: "types.Tool", name: str) -> Tool:
        link, connection = self._link, self._link.connection

        async def run(arguments: dict[str, Any], context: Context) -> object:
            return await Handle(link, context).call_for_model(tool.name, arguments)

        return Tool(
            name=name,
            description="\n\n".join(filter(None, [connection.description, tool.description or tool.title])),
            # Some providers refuse an object without `properties`.
            parameters={"type": "object", "properties": {}, **tool.input_schema},
            run=run,
            effect=_effect(tool),
            needs_approval=connection.asks_before(tool.name, reads=reads(tool)),
            timeout=connection.timeout,
            source=f"mcp:{link.name}",
        )


def _effect(tool: "types.Tool") -> Effect:
    return "read" if reads(tool) else "idempotent" if tool.annotations and tool.annotations.idempotent_hint else "write"
