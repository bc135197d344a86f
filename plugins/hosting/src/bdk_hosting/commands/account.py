"""`bdk account`: what the team keeps at the control plane."""

from attrs import frozen
from cleo.helpers import argument

from bdk.cli.command import Effect
from bdk.cli.options import LISTING, flag_option, value_option
from bdk.errors import UsageError
from bdk.text import table
from bdk.wire import from_json, to_json
from bdk_hosting import rules
from bdk_hosting.commands.base import PlaneCommand
from bdk_hosting.commands.reading import read_values
from bdk_hosting.shapes import AccountEntry, GitCredential, McpConnection


@frozen
class Entries:
    entries: list[AccountEntry]


class ListAccount(PlaneCommand[Entries]):
    """Lists the team's git credentials and MCP connections, and never their tokens."""

    options = [*LISTING]

    async def perform(self) -> Entries:
        async with self.connected():
            return Entries(self.listed(from_json(await self.api.request("GET", "/v1/account"), Entries).entries))

    def render(self, result: Entries) -> str:
        rows = [(each.kind, each.name, each.url or "", each.created_at) for each in result.entries]
        return table([("KIND", "NAME", "URL", "SET"), *rows]) if rows else "The account holds nothing."


@frozen
class Changed:
    kind: str
    name: str
    changed: bool = True


class SetGit(PlaneCommand[Changed]):
    """Stores the token, from a prompt or stdin, with which the team's private repositories at a host are fetched."""

    arguments = [argument("host", "Such as github.com.")]
    options = [
        value_option("user", "The user name that goes with the token.", default="x-access-token"),
        flag_option("share", "Also let the team's agents use it for that host's GitHub API."),
    ]

    async def perform(self) -> Changed:
        host = rules.git_host(self.argument("host"))
        async with self.connected():
            token = (await read_values(self, ["Token"]))["Token"].strip()
            credential = GitCredential(self.option("user"), token, self.option("share"))
            await self.api.request("PUT", f"/v1/account/git/{host}", json=to_json(credential))
        return Changed("git", host)

    async def effects(self) -> list[Effect]:
        return [Effect(f"Store the team's token for {rules.git_host(self.argument('host'))}")]

    def render(self, result: Changed) -> str:
        return f"Stored the token for {result.name}."


class SetMcp(PlaneCommand[Changed]):
    """Stores the MCP server behind `Connection(account=True)`, with its bearer token from a prompt or stdin."""

    arguments = [argument("name", "The connection's file name, without .py."), argument("url", "The server's URL.")]
    options = [flag_option("no-token", "The server needs no token.")]

    async def perform(self) -> Changed:
        name, url = self._checked()
        async with self.connected():
            token = None if self.option("no-token") else (await read_values(self, ["Token"]))["Token"].strip()
            await self.api.request("PUT", f"/v1/account/mcp/{name}", json=to_json(McpConnection(url, token)))
        return Changed("mcp", name)

    async def effects(self) -> list[Effect]:
        name, url = self._checked()
        return [Effect(f"Store the team's connection {name}, to {url}")]

    def render(self, result: Changed) -> str:
        return f"Stored the connection {result.name}."

    def _checked(self) -> tuple[str, str]:
        return rules.connection_name(self.argument("name")), rules.web_url(self.argument("url"), "The server's URL")


class Unset(PlaneCommand[Changed]):
    """Removes a git credential or an MCP connection."""

    arguments = [argument("kind", "git or mcp."), argument("name", "The host, or the connection's name.")]

    async def perform(self) -> Changed:
        kind, name = self._checked()
        async with self.connected():
            return Changed(kind, name, (await self.api.request("DELETE", f"/v1/account/{kind}/{name}"))["removed"])

    async def effects(self) -> list[Effect]:
        kind, name = self._checked()
        async with self.connected():
            entries = from_json(await self.api.request("GET", "/v1/account"), Entries).entries
        is_set = any((each.kind, each.name) == (kind, name) for each in entries)
        return [Effect(f"Remove {kind} {name} from the team's account", "would-apply" if is_set else "no-op")]

    def render(self, result: Changed) -> str:
        return f"{result.name} {'is removed' if result.changed else 'was not set'}."

    def _checked(self) -> tuple[str, str]:
        checks = {"git": rules.git_host, "mcp": rules.connection_name}
        if (kind := self.argument("kind")) not in checks:
            raise UsageError("The kind is git or mcp.")
        return kind, checks[kind](self.argument("name"))


@frozen
class Webhook:
    urls: dict[str, str]
    secret: str


class ShowWebhook(PlaneCommand[Webhook]):
    """Prints the URLs and the secret for repositories' webhooks, which the control plane then relays."""

    options = [flag_option("rotate", "Replace the secret. The old one stops working at once.")]

    async def perform(self) -> Webhook:
        async with self.connected():
            answer = await self.api.request("POST", "/v1/account/webhook", json={"rotate": self.option("rotate")})
        return from_json(answer, Webhook)

    async def effects(self) -> list[Effect]:
        if self.option("rotate"):
            return [Effect("Replace the webhooks' secret")]
        async with self.connected():
            has_secret = (await self.api.request("GET", "/v1/account/webhook"))["hasSecret"]
        return [Effect("Make a secret for webhooks", "no-op" if has_secret else "would-apply")]

    def render(self, result: Webhook) -> str:
        return table([*result.urls.items(), ("secret", result.secret)])
