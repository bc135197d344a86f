"""The built-in operations. Each is `bdk_NAME` over MCP, and `NAME` to `bdk host run`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from bdk.functions import as_tool
from bdk.tools import tool
from bdk_diagnostics.definition import Operation, Toolset
from bdk_diagnostics.inside import agent, process, queues

_BY_TOOLSET: dict[Toolset, list[Callable[..., Any]]] = {
    "diagnostics": [
        *(process.status, process.health, agent.errors, agent.logs, agent.metrics, process.profile, process.tasks),
        *(agent.tools, agent.sessions, agent.session_events, agent.project_operations),
        *(queues.schedules, queues.inbox, queues.outbox),
    ],
    "operations": [agent.call_tool, agent.stop_session, queues.fire_schedule, queues.retry_parked],
    "admin": [agent.delete_session, queues.discard_parked, queues.cancel_reminders],
}

FUNCTIONS = {function.__name__: function for functions in _BY_TOOLSET.values() for function in functions}
"""Each takes a `Scope`, then its arguments."""


def _operation(function: Callable[..., Any], toolset: Toolset) -> Operation:
    without_scope = partial(function, None)
    without_scope.__doc__ = function.__doc__
    return Operation(as_tool(tool(name=function.__name__)(without_scope)), toolset)


BUILT_IN = {each.__name__: _operation(each, toolset) for toolset, listed in _BY_TOOLSET.items() for each in listed}
