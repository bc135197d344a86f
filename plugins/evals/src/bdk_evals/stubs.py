"""Stand-ins for tools."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from attrs import evolve

from bdk.errors import InvalidError, describe
from bdk.sessions import OPERATOR, Session
from bdk.threads import call
from bdk.tools import Tool
from bdk_evals.names import unknown
from bdk_runtime.host import AgentHost

WRITERS = "*"
"""Stands for each tool that does not only read, and has no stub of its own."""
NOT_POSTED = "This is an eval, so nothing was sent. Go on as if it had succeeded."

StandIn = Callable[[dict[str, Any]], Awaitable[object]]


def _stand_in(answer: Any) -> StandIn:
    async def run(arguments: dict[str, Any]) -> object:
        if isinstance(answer, Exception) or (isinstance(answer, type) and issubclass(answer, Exception)):
            raise answer
        return await call(answer, **arguments) if callable(answer) else answer

    return run


def _session(attributes: dict[str, Any]) -> Session:
    return Session(
        session_id="eval", principal=OPERATOR.principal, channel="eval", attributes=attributes, purpose="eval"
    )


async def offered_tools(host: AgentHost, attributes: dict[str, Any]) -> list[Tool]:
    """The agent's and its subagents'."""
    session = _session(attributes)
    return [tool for project in host.project.family() for tool in (await host.tools(project, session)).values()]


async def resolve(
    host: AgentHost, stubs: Mapping[str, Any], attributes: dict[str, Any]
) -> tuple[dict[str, StandIn], list[Tool]]:
    """The stand-in for each tool, and the stubbed tools that only a channel's session has."""
    session = _session(attributes)
    channels = host.project.values("channels")
    posting = [
        tool.name for each in channels.values() for tool in await each.other_tools(session) if tool.effect != "read"
    ]
    tools = await offered_tools(host, attributes) if stubs else []
    stubs = dict(stubs)
    if WRITERS in stubs:
        stubs = dict.fromkeys((tool.name for tool in tools if tool.effect != "read"), stubs.pop(WRITERS)) | stubs
    stand_ins = {name: _stand_in(answer) for name, answer in (dict.fromkeys(posting, NOT_POSTED) | stubs).items()}

    known = {tool.name for tool in tools} | ({"delegate"} if host.project.parts.get("subagents") else set())
    borrowed: dict[str, Tool] = {}
    obstacles = ""
    for name, channel in channels.items() if stubs.keys() - known else ():
        try:
            borrowed = {
                t.name: t for t in await channel.tools(evolve(session, channel=name, conversation="eval"))
            } | borrowed
        except Exception as error:
            obstacles += f" The channel {name} may need the case's attributes to list its tools: {describe(error)}."
    for name in sorted(stubs.keys() - known - borrowed.keys()):
        raise InvalidError(f"A stub cannot be used. {unknown('tool', name, [*known, *borrowed])}{obstacles}")
    return stand_ins, [borrowed[name] for name in sorted(stubs.keys() - known)]
