"""What a team keeps at the control plane: git credentials, MCP connections, and its webhooks' secret."""

import secrets
from urllib.parse import urlsplit

from attrs import asdict

from bdk.errors import InvalidError, NotFoundError, TooLargeError
from bdk_hosting import rules
from bdk_hosting.plane.vault import Vault
from bdk_hosting.shapes import AccountEntry, GitCredential, GrantSwap, McpConnection

MAX_ENTRIES = 100
MAX_OAUTH_URLS = 4
MAX_GRANT_CHARS = 2**16


class TeamAccounts:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault

    def entries(self, team: str) -> list[AccountEntry]:
        entries = []
        for kind in ("git", "mcp"):
            values, created = self._vault.values(f"{kind}:{team}"), self._vault.created(f"{kind}:{team}")
            entries += [AccountEntry(kind, name, value.get("url"), created[name]) for name, value in values.items()]
        return entries

    def set_git(self, team: str, host: str, credential: GitCredential) -> None:
        if ":" in rules.label(credential.user, "user"):
            raise InvalidError("A git user's name cannot hold a colon.")
        token = rules.header_value("the token", credential.token)
        self._put(
            "git", team, rules.git_host(host), {"user": credential.user, "token": token, "shared": credential.shared}
        )

    def set_mcp(self, team: str, name: str, connection: McpConnection) -> None:
        token = connection.token and rules.header_value("the token", connection.token)
        value: dict[str, object] = {"url": rules.web_url(connection.url, "The server's URL"), "token": token}
        if connection.grant is not None:
            if not 0 < len(connection.oauth_urls) <= MAX_OAUTH_URLS:
                raise InvalidError(f"A grant comes with 1 to {MAX_OAUTH_URLS} URLs of its authorization server.")
            urls = [rules.web_url(url, "The authorization server's URL") for url in connection.oauth_urls]
            value |= {"grant": _checked(connection.grant), "oauth_urls": urls}
        self._put("mcp", team, rules.connection_name(name), value)

    def swap_grant(self, team: str, name: str, swap: GrantSwap) -> bool:
        """Only for a connection that a member has authorized. It changes no address, as a deployment may call it."""
        found = self.mcp(team, name)
        if not found.oauth_urls or found.grant != swap.expected:
            return False
        self._vault.put(f"mcp:{team}", rules.connection_name(name), asdict(found) | {"grant": _checked(swap.grant)})
        return True

    def remove(self, team: str, kind: str, name: str) -> bool:
        return kind in ("git", "mcp") and self._vault.remove(f"{kind}:{team}", name)

    def git_login(self, team: str, repo: str) -> str | None:
        """Only for the very host and port that it was set for."""
        found = self._vault.get(f"git:{team}", urlsplit(repo).netloc.removesuffix(":443"))
        return f"{found['user']}:{found['token']}" if found else None

    def shared_token(self, team: str, host: str) -> str | None:
        """No other git credential leaves the control plane."""
        found = self._vault.get(f"git:{team}", host)
        return str(found["token"]) if found and found["shared"] else None

    def mcp(self, team: str, name: str) -> McpConnection:
        if found := self._vault.get(f"mcp:{team}", rules.connection_name(name)):
            return McpConnection(**found)
        raise NotFoundError(f"The team has no connection '{name}'. Add it with: bdk account set-mcp {name} URL")

    def mcp_urls(self, team: str) -> dict[str, list[str]]:
        """What an agent must reach to use each connection."""
        connections = self._vault.values(f"mcp:{team}")
        return {name: [found["url"], *found.get("oauth_urls", ())] for name, found in connections.items()}

    def webhook_secret(self, team: str) -> str | None:
        secret: str | None = self._vault.get("webhook", team)
        return secret

    def renew_webhook_secret(self, team: str) -> str:
        self._vault.put("webhook", team, secret := secrets.token_hex(32))
        return secret

    def _put(self, kind: str, team: str, name: str, value: object) -> None:
        if len({*self._vault.created(f"{kind}:{team}"), name}) > MAX_ENTRIES:
            raise InvalidError(f"A team may keep {MAX_ENTRIES} of these. Remove one with bdk account unset.")
        self._vault.put(f"{kind}:{team}", name, value)


def _checked(grant: str | None) -> str | None:
    if grant and len(grant) > MAX_GRANT_CHARS:
        raise TooLargeError(f"A grant holds at most {MAX_GRANT_CHARS:,} characters.")
    return grant
