"""Gets a connection's tokens in the browser, and uses and refreshes them afterwards."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence

from mcp.client.oauth import (
    AuthContext,
    AuthorizationHandler,
    Challenge,
    InMemoryOAuthStore,
    OAuthApp,
    OAuthStore,
    RegisteredClient,
    ServerSettings,
    StoredTokens,
    StoreKey,
    Tokens,
    UserAuth,
    authorize_in_browser,
)

from bdk.errors import InvalidError
from bdk_mcp.connections.definition import fill
from bdk_mcp.connections.link import Link
from bdk_mcp.oauth.account import AccountTokens, at_url
from bdk_mcp.oauth.store import TokenFile
from bdk_mcp.seams import Account

_USER = "local"


async def authorize(link: Link, open_url: Callable[[str], None]) -> tuple[Tokens, str]:
    """Always asks afresh, and stores nothing. The text is the grant: the tokens as a store keeps them."""
    from bdk_mcp.connections.live import Live

    async def show(url: str) -> None:
        open_url(url)

    async def handler(auth: UserAuth, challenge: Challenge | None) -> None:
        await authorize_in_browser(auth, challenge, open_url=show)

    file, draft = TokenFile(), InMemoryOAuthStore()
    demanded = (await file.get(_key(link, "scopes")) or "").split()
    auth = _auth(link, draft, handler=handler, more_scopes=demanded)
    # The server's refusal of a real request says where to authorize, and for which scopes.
    live = Live(link, auth)
    try:
        await live.list_tools()
    finally:
        await live.aclose()
    if await auth.get_tokens() is None:
        await auth.authorize()
    tokens = await auth.get_tokens()
    grant = await draft.get(_key(link, "tokens"))
    assert tokens
    assert grant
    return tokens, grant


async def save_grant(link: Link, grant: str) -> None:
    await TokenFile().put(_key(link, "tokens"), grant)


async def remember_scopes(link: Link, challenge: Challenge | None) -> None:
    """Note the scopes that a call lacked, so that the next authorization asks for them too."""
    if challenge and challenge.insufficient_scope and link.connection.url:
        file = TokenFile()
        stored = await file.get(_key(link, "tokens"))
        tokens = StoredTokens.model_validate_json(stored).tokens if stored else None
        scopes = [*(tokens.requested_scopes if tokens else ()), *challenge.scopes]
        await file.put(_key(link, "scopes"), " ".join(dict.fromkeys(scopes)))


def account_auth(link: Link, account: Account, url: str) -> UserAuth:
    return _auth(at_url(link, url), AccountTokens(account, link.name, url))


async def stored_auth(link: Link) -> UserAuth:
    """Never opens a browser. A deployment's secrets come before what `bdk mcp oauth` saved on this machine."""
    given = {kind: os.environ.get(name, "").strip() for kind, name in link.oauth_secrets.items()}
    if not given["ACCESS_TOKEN"]:
        return _auth(link, TokenFile())
    binding = _binding(link, given["BINDING"])
    # Refreshed tokens are filed under the secret that they descend from, so that a new secret starts anew.
    auth = _auth(link, TokenFile(), account=hashlib.sha256(given["ACCESS_TOKEN"].encode()).hexdigest())
    if await auth.get_tokens() is None:
        if binding is None:
            found = await auth.discover()
            issuer = found.authorization_server.issuer
            client = RegisteredClient(issuer=issuer, client_id=given["CLIENT_ID"]) if given["CLIENT_ID"] else None
            binding = Tokens(
                access_token="-",
                authorization_server=found.authorization_server,
                resource=found.resource,
                client=client,
            )
        update = {"access_token": given["ACCESS_TOKEN"], "refresh_token": given["REFRESH_TOKEN"] or None}
        await auth.set_tokens(binding.model_copy(update=update), overwrite=False)
    return auth


def as_secrets(link: Link, tokens: Tokens) -> dict[str, str]:
    """What `stored_auth` reads in a deployment. Every name is there, so that none keeps an older value."""
    rest = tokens.model_copy(update={"access_token": "-", "refresh_token": None, "extra": {}})
    values = {
        "ACCESS_TOKEN": tokens.access_token,
        "REFRESH_TOKEN": tokens.refresh_token or "",
        "CLIENT_ID": tokens.client.client_id if tokens.client else "",
        "BINDING": json.dumps({"url": _url(link), "grant": rest.model_dump(mode="json", exclude_none=True)}),
    }
    return {link.oauth_secrets[kind]: value for kind, value in values.items()}


def _binding(link: Link, text: str) -> Tokens | None:
    if not text:
        return None
    try:
        binding = json.loads(text)
        if binding["url"] == _url(link):
            return Tokens.model_validate_json(json.dumps(binding["grant"]))
        fault = "Its tokens are for another URL."
    except (ValueError, KeyError, TypeError):
        fault = f"{link.oauth_secrets['BINDING']} is damaged."
    raise InvalidError(f"{fault} Run bdk mcp oauth {link.name} --store.")


def _auth(
    link: Link,
    store: OAuthStore,
    *,
    handler: AuthorizationHandler | None = None,
    more_scopes: Sequence[str] = (),
    account: str | None = None,
) -> UserAuth:
    given = link.connection.oauth_settings
    scopes = list(dict.fromkeys([*(given.scopes or ()), *more_scopes]))
    try:
        client = None
        if given.client_id and given.issuer:
            secret = fill(given.client_secret) if given.client_secret else None
            client = RegisteredClient(issuer=given.issuer, client_id=fill(given.client_id), client_secret=secret)
        settings = ServerSettings(
            client=client,
            issuer=given.issuer,
            scopes=scopes or given.scopes,
            redirect_uri=given.redirect_uri,
            # With one known issuer, no other can pass itself off at the same address.
            allow_fixed_redirect_uri=bool(given.issuer),
        )
        app = OAuthApp(
            "bdk",
            store=store,
            authorization_handler=handler,
            client_metadata_url=given.client_metadata_url,
            server_settings={_url(link): settings},
        )
    except ValueError as error:
        raise InvalidError(f"The OAuth settings of {link.name} are wrong: {error}") from None
    return app.auth(_url(link), user_id=_USER, account=account)


def _url(link: Link) -> str:
    return fill(link.connection.url or "")


def _key(link: Link, kind: str) -> StoreKey:
    return StoreKey(kind=kind, context=AuthContext(server_url=_url(link), user_id=_USER))
