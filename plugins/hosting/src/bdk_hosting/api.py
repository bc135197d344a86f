"""Calls to the control plane."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING, Any

from bdk.accounts import Account, require_account
from bdk.cli.options import value_option
from bdk.errors import InvalidError, UnauthenticatedError

if TYPE_CHECKING:
    from bdk_client.client import Client
    from bdk_hosting.shapes import Accepted, DeploymentView

POLL_SECONDS = 0.1

TEAM = value_option("team", "The team to act for. The default is that of the key.")
API_KEY = value_option("api-key", "The control plane's key. BDK_API_KEY keeps it out of the process list.")


@contextmanager
def explained(account: Account | None) -> Iterator[None]:
    """Adds the remedy to failures that any call can meet."""
    from bdk_client.failures import UnreachableError

    try:
        yield
    except UnreachableError as error:
        remedy = "Check that the control plane runs there, or name another with bdk login --url or BDK_API_BASE_URL."
        raise UnreachableError(f"{error} {remedy}") from None
    except UnauthenticatedError as error:
        if account is None:
            raise
        raise UnauthenticatedError(f"{error} The key came from {account.source}.", code=error.code) from None


@asynccontextmanager
async def connect(url: str, account: Account | None = None) -> AsyncIterator["Client"]:
    if account and not re.fullmatch(r"[!-~]+", account.api_key):
        raise InvalidError(f"What came from {account.source} is not a key, which is one word such as bdk_key_...")
    from bdk_client.client import Client

    with explained(account):
        async with Client(url, headers=account.headers if account else {}) as client:
            yield client


@asynccontextmanager
async def signed_in(values: Mapping[str, Any]) -> AsyncIterator["Client"]:
    account = require_account(values)
    async with connect(account.url, account) as client:
        yield client


async def list_deployments(plane: "Client") -> list["DeploymentView"]:
    from bdk.wire import from_json
    from bdk_hosting.shapes import DeploymentView

    return from_json((await plane.request("GET", "/v1/deployments"))["deployments"], list[DeploymentView])


async def follow(
    plane: "Client", slug: str, accepted: "Accepted", show: Callable[[dict[str, Any]], None]
) -> str | None:
    """Wait for a rollout, showing the control plane's log entries. Returns why it failed, if it did."""
    cursor, path = accepted.log_cursor, f"/v1/deployments/{slug}"
    while accepted.rollout_id is not None:
        page = await plane.request("GET", f"{path}/logs", params={"after": cursor})
        rollout = await plane.request("GET", f"{path}/rollouts/{accepted.rollout_id}")
        cursor = page["next"]
        for entry in page["entries"]:
            # The failure itself is the caller's to show.
            if entry["logger"] == "bdk.hosting" and not (rollout["error"] or "").startswith(entry["message"]):
                show(entry)
        if rollout["status"] != "pending":
            return str(rollout["error"]) if rollout["error"] else None
        await asyncio.sleep(POLL_SECONDS)
    return None
