"""MCP in both directions. The names load on first use, so that starting the command stays quick."""

from typing import TYPE_CHECKING

from bdk.lazy import exports

if TYPE_CHECKING:
    from bdk_mcp.connections.definition import Connection as Connection
    from bdk_mcp.connections.definition import OAuth as OAuth
    from bdk_mcp.connections.handle import connect as connect

if not TYPE_CHECKING:
    __all__, __getattr__ = exports(
        __name__, {".connections.definition": "Connection OAuth", ".connections.handle": "connect"}
    )
