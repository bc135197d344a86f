"""Tokens that an account holds. Whichever of its agents finds them expired refreshes them for all."""

from attrs import evolve
from mcp.client.oauth import InMemoryOAuthStore, StoreKey

from bdk_mcp.connections.link import Link
from bdk_mcp.seams import Account


def at_url(link: Link, url: str) -> Link:
    """An account's connection as one with OAuth at the account's URL, in which no `${NAME}` may be filled."""
    direct = evolve(link.connection, account=False, url=url.replace("{", "%7B"), oauth=link.connection.oauth or True)
    return Link(link.name, direct, link.root)


class AccountTokens:
    """An `OAuthStore`. Only the tokens are shared: agents neither register clients nor ask for authorizations."""

    def __init__(self, account: Account, name: str, url: str) -> None:
        self._account, self._name, self._url = account, name, url
        self._rest = InMemoryOAuthStore()

    async def get(self, key: StoreKey, /) -> str | None:
        if key.kind != "tokens":
            return await self._rest.get(key)
        endpoint = await self._account.endpoint(self._name)
        return endpoint.grant if endpoint.url == self._url else None

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        if key.kind != "tokens":
            return await self._rest.compare_and_set(key, expected, value, ttl)
        return await self._account.swap_grant(self._name, expected, value)
