"""Stand-ins for tools."""

from collections.abc import Awaitable, Callable, Mapping
from difflib import get_close_matches
from typing import Any

from attrs import evolve

from bdk.errors import InvalidError, describe
from bdk.sessions import OPERATOR, Session
from bdk.threads import call
from bdk.tools import Tool
from bdk_runtime.host import AgentHost

NOT_POSTED = "This is an eval, so nothing was sent. Go on as if it had succeeded."

StandIn = Callable[[dict[str, Any]], Awaitable[object]]


def _stand_in(answer: Any) -> StandIn:
    async def run(arguments: dict[str, Any]) -> object:
        if isinstance(answer, Exception):
            raise answer
        return await call(answer, **arguments) if callable(answer) else answer

    return run


async def resolve(
    host: AgentHost, stubs: Mapping[str, Any], attributes: dict[str, Any]
) -> tuple[dict[str, StandIn], list[Tool]]:
    """The stand-in for each tool, and the stubbed tools that only a channel's session has."""
    session = Session(
        session_id="eval", principal=OPERATOR.principal, channel="eval", attributes=attributes, purpose="eval"
    )
    channels = host.project.values("channels")
    posting = [
        tool.name for each in channels.values() for tool in await each.other_tools(session) if tool.effect != "read"
    ]
    stand_ins = {name: _stand_in(answer) for name, answer in {**dict.fromkeys(posting, NOT_POSTED), **stubs}.items()}
    if not stubs:
        return stand_ins, []

    known = {name for project in host.project.family() for name in await host.tools(project, session)}
    known |= {"delegate"} if host.project.parts.get("subagents") else set()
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
        nearest = ", ".join(get_close_matches(name, [*known, *borrowed], n=10, cutoff=0)) or "none"
        raise InvalidError(f"Cannot stub {name!r}: the agent has no such tool. The nearest are: {nearest}.{obstacles}")
    return stand_ins, [borrowed[name] for name in sorted(stubs.keys() - known)]
