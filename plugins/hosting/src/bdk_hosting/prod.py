"""The `--prod` target. Every command that talks to an agent imports this, so the rest loads only once it is chosen."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from bdk.cli.options import DIR, SLUG, flag_option, value_option
from bdk_hosting.api import API_KEY, TEAM, signed_in

if TYPE_CHECKING:
    from bdk_hosting.hosted import HostedAgent

OPTIONS = [
    flag_option("prod", "Use the hosted deployment that --slug names. The default is the name of --dir."),
    value_option("component", "Use this component of a hosted application."),
    TEAM,
    API_KEY,
    DIR,
    SLUG,
]


@asynccontextmanager
async def open_target(values: Mapping[str, Any]) -> AsyncIterator["HostedAgent"]:
    async with signed_in(values) as plane:
        from bdk_hosting.hosted import HostedAgent, find_deployment

        deployment = await find_deployment(plane, values)
        async with HostedAgent(plane, deployment, by_component=values.get("component") is not None) as agent:
            yield agent
