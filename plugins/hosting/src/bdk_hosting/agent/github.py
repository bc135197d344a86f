"""Gives an agent that has no GitHub credential of its own the one that its team shares."""

import os
from urllib.parse import urlsplit

from bdk.accounts import Account
from bdk.errors import UsageError
from bdk.redaction import redactor
from bdk.serving import Health, ServerSettings
from bdk_hosting import rules
from bdk_hosting.agent.options import ANONYMOUS_GITHUB
from bdk_hosting.api import connect

_OWN = ("GITHUB_TOKEN", "GH_TOKEN", "GITHUB_APP_ID")


class GitHubCredential:
    def __init__(self, settings: ServerSettings, account: Account) -> None:
        self._settings = settings
        self._account = account

    async def start(self) -> None:
        if any(os.environ.get(name, "").strip() for name in _OWN):
            return
        # By the host that the channel will call, so that a token goes only to the service that it was set for.
        api = os.environ.get("GITHUB_API_BASE_URL", "").strip() or "https://api.github.com"
        host = rules.git_host(urlsplit(api).netloc.removeprefix("api."))
        async with connect(self._account.url, self._account) as plane:
            token = (await plane.request("GET", f"/v1/account/git/{host}"))["token"]
        if not token:
            return
        if self._settings.anonymous and not self._settings.options.get(ANONYMOUS_GITHUB):
            raise UsageError(
                "Under --allow-anonymous, anyone could use the account's GitHub credential. "
                f"Use --bearer-token, or behind a proxy that authenticates, add --{ANONYMOUS_GITHUB}."
            )
        redactor.learn(token)
        os.environ["GITHUB_TOKEN"] = token

    async def drain(self) -> None:
        """Turns that are finishing still need the token."""

    async def health(self) -> Health:
        return Health()
