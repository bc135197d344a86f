"""The `mcp.account` seam: account connections, and `bdk mcp oauth --store`."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

from attrs import field, frozen

from bdk.errors import BdkError
from bdk.wire import from_json, to_json
from bdk_client.client import Client
from bdk_hosting import rules
from bdk_hosting.agent.serving import server_options
from bdk_hosting.api import follow, signed_in
from bdk_hosting.hosted import find_deployment
from bdk_hosting.shapes import Accepted, GrantSwap, McpConnection


@frozen
class Endpoint:
    url: str
    headers: Mapping[str, str] = field(repr=False)
    grant: str | None = field(repr=False)


@frozen
class McpAccount:
    _plane: Client
    _slug: str | None

    async def endpoint(self, name: str) -> Endpoint:
        found = from_json(await self._plane.request("GET", _path(name)), McpConnection)
        return Endpoint(found.url, {"Authorization": f"Bearer {found.token}"} if found.token else {}, found.grant)

    async def store_grant(self, name: str, url: str, grant: str, oauth_urls: Sequence[str]) -> None:
        origins = sorted({f"{parts.scheme}://{parts.netloc}" for parts in map(urlsplit, oauth_urls)})
        await self._plane.request("PUT", _path(name), json=to_json(McpConnection(url, None, grant, origins)))

    async def swap_grant(self, name: str, expected: str | None, grant: str | None) -> bool:
        answer = await self._plane.request("POST", f"{_path(name)}/grant", json=to_json(GrantSwap(expected, grant)))
        return bool(answer["swapped"])

    async def store_secrets(self, secrets: Mapping[str, str]) -> None:
        """An empty value removes its secret."""
        assert self._slug
        values = {name: value for name, value in secrets.items() if value}
        change = {"values": values, "unset": [name for name in secrets if name not in values]}
        answer = await self._plane.request("POST", f"/v1/deployments/{self._slug}/secrets", json=change)
        if error := await follow(self._plane, self._slug, from_json(answer, Accepted), lambda _: None):
            raise BdkError(f"The tokens are stored, but the agent did not start with them. {error}")


def _path(name: str) -> str:
    return f"/v1/account/mcp/{rules.connection_name(name)}"


@asynccontextmanager
async def open_account(values: Mapping[str, Any]) -> AsyncIterator[McpAccount]:
    async with signed_in(values or server_options) as plane:
        # Looked up now, so that nobody signs in only to learn that the tokens have nowhere to go.
        yield McpAccount(plane, (await find_deployment(plane, values)).slug if values.get("store") else None)
