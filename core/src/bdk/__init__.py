"""What an agent's author imports. Names load on first use, so that starting the command stays quick."""

from typing import TYPE_CHECKING

from bdk.lazy import exports

if TYPE_CHECKING:
    from bdk.agent import Agent as Agent
    from bdk.agent import Hosting as Hosting
    from bdk.context import Context as Context
    from bdk.errors import ToolError as ToolError
    from bdk.events import Event as Event
    from bdk.observers import on as on
    from bdk.tools import WithImages as WithImages
    from bdk.tools import tool as tool

if not TYPE_CHECKING:
    __all__, __getattr__ = exports(
        __name__,
        {
            ".agent": "Agent Hosting",
            ".context": "Context",
            ".errors": "ToolError",
            ".events": "Event",
            ".observers": "on",
            ".tools": "WithImages tool",
        },
    )
