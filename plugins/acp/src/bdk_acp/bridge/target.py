"""The `--bridge` target. Every command that talks to an agent imports this, so it loads little until chosen."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from bdk.cli.options import value_option

if TYPE_CHECKING:
    from bdk_client.client import Client

ACCOUNT = [
    value_option("team", "The team at the control plane."),
    value_option("api-key", "The control plane's key. BDK_API_KEY keeps it out of the process list."),
]
OPTIONS = [value_option("bridge", "The name of one of your bridges, whose coding agent to talk to."), *ACCOUNT]


def plane_client(values: Mapping[str, Any], path: str = "") -> "Client":
    from bdk.accounts import require_account
    from bdk_client.client import Client

    account = require_account(values)
    return Client(account.url + path, headers=account.headers)


@asynccontextmanager
async def open_target(values: Mapping[str, Any]) -> AsyncIterator["Client"]:
    from bdk_acp.bridge.frames import bridge_name

    async with plane_client(values, f"/v1/bridges/{bridge_name(values['bridge'])}/agent") as client:
        yield client
