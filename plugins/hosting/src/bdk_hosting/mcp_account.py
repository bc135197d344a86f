"""The `mcp.account` seam: account connections, and `bdk mcp oauth --store`."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any

from attrs import field, frozen

from bdk.errors import BdkError, UnsupportedError
from bdk.wire import from_json
from bdk_client.client import Client
from bdk_hosting import rules
from bdk_hosting.agent.serving import server_options
from bdk_hosting.api import follow, signed_in
from bdk_hosting.hosted import find_deployment
from bdk_hosting.shapes import Accepted, McpConnection


@frozen
class Endpoint:
    url: str
    headers: Mapping[str, str] = field(repr=False)


@frozen
class McpAccount:
    _plane: Client
    _slug: str | None

    async def endpoint(self, name: str) -> Endpoint:
        answer = await self._plane.request("GET", f"/v1/account/mcp/{rules.connection_name(name)}")
        found = from_json(answer, McpConnection)
        return Endpoint(found.url, {"Authorization": f"Bearer {found.token}"} if found.token else {})

    async def authorize(self, name: str, open_url: Callable[[str], None]) -> None:
        raise UnsupportedError(
            f"An account's connection takes a token: run bdk account set-mcp {name} URL. "
            "For a server that offers only OAuth, use Connection(url=..., oauth=True) and --store."
        )

    async def store_secrets(self, secrets: Mapping[str, str]) -> None:
        """An empty value removes its secret."""
        assert self._slug
        values = {name: value for name, value in secrets.items() if value}
        change = {"values": values, "unset": [name for name in secrets if name not in values]}
        answer = await self._plane.request("POST", f"/v1/deployments/{self._slug}/secrets", json=change)
        if error := await follow(self._plane, self._slug, from_json(answer, Accepted), lambda _: None):
            raise BdkError(f"The tokens are stored, but the agent did not start with them. {error}")


@asynccontextmanager
async def open_account(values: Mapping[str, Any]) -> AsyncIterator[McpAccount]:
    async with signed_in(values or server_options) as plane:
        # Looked up now, so that nobody signs in only to learn that the tokens have nowhere to go.
        yield McpAccount(plane, (await find_deployment(plane, values)).slug if values.get("store") else None)
