"""Running servers: discovery, commands inside them, and diagnostics over MCP."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bdk_diagnostics.definition import operation

__all__ = ["operation"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from bdk_diagnostics import definition

    return getattr(definition, name)
