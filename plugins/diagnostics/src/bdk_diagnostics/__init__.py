"""Running servers: discovery, commands inside them, and diagnostics over MCP."""

from typing import TYPE_CHECKING

from bdk.lazy import exports

if TYPE_CHECKING:
    from bdk_diagnostics.definition import operation as operation

if not TYPE_CHECKING:
    __all__, __getattr__ = exports(__name__, {".definition": "operation"})
