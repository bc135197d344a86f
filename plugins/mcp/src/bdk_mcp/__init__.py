"""MCP in both directions. The names load on first use, so that starting the command stays quick."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bdk_mcp.connections.definition import Connection as Connection
    from bdk_mcp.connections.definition import OAuth as OAuth
    from bdk_mcp.connections.handle import connect as connect
else:

    def __getattr__(name: str) -> object:
        module = {"Connection": "definition", "OAuth": "definition", "connect": "handle"}.get(name)
        if module is None:
            raise AttributeError(f"module 'bdk_mcp' has no attribute {name!r}")
        return getattr(import_module(f"bdk_mcp.connections.{module}"), name)
