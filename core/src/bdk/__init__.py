"""What an agent's author imports. Names load on first use, so that starting the command stays quick."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bdk.agent import Agent as Agent
    from bdk.agent import Hosting as Hosting
    from bdk.context import Context as Context
    from bdk.errors import ToolError as ToolError
    from bdk.events import Event as Event
    from bdk.observers import on as on
    from bdk.tools import tool as tool

_HOMES = {
    "Agent": "bdk.agent",
    "Context": "bdk.context",
    "Event": "bdk.events",
    "Hosting": "bdk.agent",
    "ToolError": "bdk.errors",
    "on": "bdk.observers",
    "tool": "bdk.tools",
}


if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'bdk' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)
