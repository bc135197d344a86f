"""GitHub's REST API: its tokens, its Apps and its rate limits."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import httpx

from bdk.errors import ForbiddenError, NotFoundError, UnauthenticatedError
from bdk_github.plugin import APP_ID, APP_KEY, BASE_URL, INSTALLATION, TOKEN
from bdk_scm.api import Api, segment, segments

AS_APP = ""
"""The scope of requests that an App signs itself. Any other scope is a repository."""
TOKEN_SECONDS = 45 * 60
"""An installation's token lasts an hour, and what is left covers a long git command."""
SETTLING_SECONDS = 5
"""For this long, GitHub may not know a token that it has just made."""


class App(NamedTuple):
    id: str
    key: str
    installation: str | None = None

    def __repr__(self) -> str:
        return f"App({self.id})"

    def jwt(self) -> str:
        import jwt

        # Backdated for clock drift, and inside GitHub's limit of ten minutes.
        claims = {"iat": int(time.time()) - 60, "exp": int(time.time()) + 480, "iss": self.id}
        try:
            return jwt.encode(claims, self.key.replace("\\n", "\n"), algorithm="RS256")
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise UnauthenticatedError(f"{APP_KEY.name} must hold the text of the App's .pem file.") from None


class _Minted(NamedTuple):
    token: str
    at: float


class GitHubApi(Api):
    service = "GitHub"
    credential_hint = f"Check {TOKEN.name}, or {APP_ID.name} and {APP_KEY.name}."
    headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}

    def __init__(self, base_url: str, token: str | None = None, app: App | None = None) -> None:
        super().__init__(base_url)
        self.token, self.app = token, app
        self._minted: dict[str, _Minted] = {}
        self._minting: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @classmethod
    def from_environment(cls) -> "GitHubApi":
        app_id, key = APP_ID.get(), APP_KEY.get()
        if bool(app_id) != bool(key):
            raise UnauthenticatedError(f"A GitHub App needs both {APP_ID.name} and {APP_KEY.name}.")
        return cls(BASE_URL.get() or "", TOKEN.get(), App(app_id, key, INSTALLATION.get()) if app_id and key else None)

    @property
    def authenticated(self) -> bool:
        return bool(self.token or self.app)

    def account(self, scope: str | None) -> str | None:
        return _owner(scope) if self.app and scope else None

    async def credentials(self, scope: str | None) -> Mapping[str, str]:
        token = await self.token_for(scope)
        return {"Authorization": f"Bearer {token}"} if token else {}

    async def token_for(self, repo: str | None) -> str | None:
        if self.app is None:
            return self.token
        if not repo:
            return self.app.jwt()
        # An App is installed once for each account.
        owner = _owner(repo)
        async with self._minting[owner]:
            minted = self._minted.get(owner)
            if minted is None or time.time() - minted.at > TOKEN_SECONDS:
                minted = self._minted[owner] = _Minted(await self._mint(self.app, repo), time.time())
            return minted.token

    async def _mint(self, app: App, repo: str) -> str:
        try:
            found = app.installation or (await self.json("GET", f"repos/{segments(repo)}/installation", scope=AS_APP))
            installation = found if isinstance(found, str) else found["id"]
            made = await self.json("POST", f"app/installations/{segment(installation)}/access_tokens", scope=AS_APP)
        except NotFoundError:
            remedy = f"Check {INSTALLATION.name}." if app.installation else "Install it there."
            raise ForbiddenError(f"The GitHub App {app.id} is not installed for {repo}. {remedy}") from None
        return str(made["token"])

    async def renew(self, scope: str | None) -> bool:
        if self.app is None or not scope:
            return False
        minted = self._minted.get(_owner(scope))
        if minted and (left := minted.at + SETTLING_SECONDS - time.time()) > 0:
            await asyncio.sleep(left)
        else:
            self._minted.pop(_owner(scope), None)
        return True

    def pause(self, response: httpx.Response) -> float | None:
        if response.status_code not in (403, 429):
            return None
        if response.headers.get("X-RateLimit-Remaining") == "0":
            return self.told_pause(response, "X-RateLimit-Reset")
        limited = response.status_code == 429 or "Retry-After" in response.headers or "rate limit" in response.text
        return self.told_pause(response) if limited else None


def _owner(repo: str) -> str:
    return repo.partition("/")[0].casefold()
