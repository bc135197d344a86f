"""Sign-in through a team's OpenID Connect provider: the authorization code flow, with PKCE."""

import base64
import hashlib
import secrets
from typing import TYPE_CHECKING, Any
from urllib.parse import quote_plus

import httpx
import jwt
from attrs import field, frozen

from bdk.errors import ForbiddenError, UnauthenticatedError, UnavailableError
from bdk.wire import from_json, to_json
from bdk_hosting import rules

if TYPE_CHECKING:
    from bdk_hosting.plane.database import Database
    from bdk_hosting.plane.vault import Vault

_OWNER = "oidc"
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_CLOCK_SKEW_SECONDS = 60


@frozen
class Provider:
    issuer: str
    client_id: str
    client_secret: str | None = field(repr=False)
    allowed: list[str]


def save_provider(vault: "Vault", team: str, provider: Provider | None) -> None:
    if provider:
        vault.put(_OWNER, team, to_json(provider))
    else:
        vault.remove(_OWNER, team)


def has_provider(database: "Database", team: str) -> bool:
    """Without the vault, whose first use makes a key."""
    return database.row("SELECT 1 FROM vault WHERE owner = ? AND name = ?", _OWNER, team) is not None


def find_provider(vault: "Vault", team: str) -> Provider | None:
    return from_json(stored, Provider) if (stored := vault.get(_OWNER, team)) else None


class Attempt:
    """One browser's trip to the provider and back."""

    def __init__(self, team: str, provider: Provider, redirect_uri: str) -> None:
        self.team = team
        self.state, self._nonce, self._verifier = (secrets.token_urlsafe(32) for _ in range(3))
        self._provider = provider
        self._redirect_uri = redirect_uri
        self._metadata: dict[str, Any] = {}

    async def begin(self) -> str:
        """Where to send the browser."""
        issuer = self._provider.issuer
        self._metadata = await _call("GET", f"{issuer.rstrip('/')}/.well-known/openid-configuration")
        if self._metadata.get("issuer") != issuer:
            raise UnavailableError(f"The provider calls itself {self._metadata.get('issuer')}, not {issuer}.")
        challenge = base64.urlsafe_b64encode(hashlib.sha256(self._verifier.encode()).digest()).rstrip(b"=").decode()
        query = {
            "response_type": "code",
            "scope": "openid email",
            "client_id": self._provider.client_id,
            "redirect_uri": self._redirect_uri,
            "state": self.state,
            "nonce": self._nonce,
            "code_challenge": challenge,
            "code_challenge_method": "S256",
        }
        return str(httpx.URL(self._endpoint("authorization_endpoint")).copy_merge_params(query))

    async def finish(self, code: str) -> str:
        """The user, once the provider has vouched for one whom the team admits."""
        claims = await self._verify(str((await self._exchange(code)).get("id_token")))
        email = str(claims.get("email", "")).lower() if claims.get("email_verified") in (True, "true") else ""
        names = {"*", email, f"@{email.rpartition('@')[2]}"} if "@" in email else {"*"}
        if names.isdisjoint(self._provider.allowed):
            raise ForbiddenError(f"The team {self.team} does not admit {email or 'an unverified address'}.")
        return email or f"oidc:{claims['sub']}"

    async def _exchange(self, code: str) -> dict[str, Any]:
        client, secret, login = self._provider.client_id, self._provider.client_secret, None
        form = {"grant_type": "authorization_code", "code": code, "redirect_uri": self._redirect_uri}
        form |= {"code_verifier": self._verifier}
        methods = self._metadata.get("token_endpoint_auth_methods_supported") or ["client_secret_basic"]
        if secret and "client_secret_basic" in methods:
            login = quote_plus(client), quote_plus(secret)
        else:
            form |= {"client_id": client} | ({"client_secret": secret} if secret else {})
        return await _call("POST", self._endpoint("token_endpoint"), data=form, auth=login)

    async def _verify(self, token: str) -> dict[str, Any]:
        published, client = await _call("GET", self._endpoint("jwks_uri")), self._provider.client_id
        try:
            keys, key_id = jwt.PyJWKSet.from_dict(published), jwt.get_unverified_header(token).get("kid")
            claims: dict[str, Any] = jwt.decode(
                token,
                (keys[key_id] if key_id else keys.keys[0]).key,
                _ALGORITHMS,
                {"require": ["exp", "iat", "sub"]},
                audience=client,
                issuer=self._provider.issuer,
                leeway=_CLOCK_SKEW_SECONDS,
            )
        except (jwt.PyJWTError, KeyError, TypeError) as error:
            raise UnauthenticatedError(f"The provider's ID token is not valid: {error}.") from None
        if claims.get("nonce") != self._nonce or claims.get("azp", client) != client:
            raise UnauthenticatedError("The provider's ID token belongs to another sign-in.")
        return claims

    def _endpoint(self, name: str) -> str:
        url = str(self._metadata.get(name))
        rules.web_url(url.partition("?")[0], f"The provider's {name}")
        return url


async def _call(method: str, url: str, **options: Any) -> dict[str, Any]:
    try:
        async with httpx.AsyncClient(timeout=15) as http:
            return dict((await http.request(method, url, **options)).raise_for_status().json())
    except httpx.HTTPStatusError as error:
        raise UnavailableError(f"The provider answered {error.response.status_code} at {url}.") from None
    except (httpx.HTTPError, ValueError, TypeError) as error:
        raise UnavailableError(f"The provider gave no usable answer at {url} ({type(error).__name__}).") from None
