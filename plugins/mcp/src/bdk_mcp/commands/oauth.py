from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import Factory, frozen
from cleo.helpers import argument

from bdk.bundled import install_hint
from bdk.cli.browser import open_in_browser
from bdk.cli.command import Command, Effect
from bdk.cli.options import DIR, SLUG, flag_option
from bdk.errors import InvalidError, NotFoundError, UnauthenticatedError, UnsupportedError
from bdk.interpreter import project_folder
from bdk_mcp.connections.link import Link, LinkError
from bdk_mcp.connections.slots import all_links
from bdk_mcp.seams import open_account

if TYPE_CHECKING:
    from mcp.client.oauth import Tokens


@frozen(kw_only=True)
class Authorization:
    connection: str
    path: str | None = None
    """Where the tokens are. An account's connection keeps them on the control plane."""
    scopes: list[str] = Factory(list)
    secrets: list[str] = Factory(list)
    """The names of the deployment's secrets that were set."""


class Authorize(Command[Authorization]):
    """Opens the server's sign-in page, and saves the tokens for this user. Agents refresh them by themselves."""

    arguments = [argument("connection", "A file's name in mcp-connections/ or host-connections/, without .py.")]
    options = [DIR, SLUG, flag_option("store", "Also set the tokens as secrets of the deployment.")]

    def project_dir(self) -> Path:
        return project_folder(self.path_option("dir", "."), self.option("slug"))

    async def perform(self) -> Authorization:
        with self._link() as link:
            if not link.connection.account:
                return await self._for_user(link)
            if self.option("store"):
                self.console.warn("--store has no effect on an account's connection.")
            return await self._for_account(link)

    async def effects(self) -> list[Effect]:
        with self._link() as link:
            secrets = link.oauth_secrets.values() if self.option("store") and link.connection.url else ()
            return [Effect(f"Authorize {link.name}"), *(Effect(f"Set the secret {name}") for name in secrets)]

    def render(self, result: Authorization) -> str:
        lines = [f"Authorized {result.connection}." + (f" Its tokens are in {result.path}." if result.path else "")]
        if result.secrets:
            lines.append(f"Set {', '.join(result.secrets)}. List them in Hosting(secret_names=...), and deploy.")
        return "\n".join(lines)

    async def _for_account(self, link: Link) -> Authorization:
        from bdk_mcp.oauth.account import at_url

        async with open_account({**self.values, "store": False}) as account:
            url = (await account.endpoint(link.name)).url
            tokens, grant = await self._in_browser(at_url(link, url))
            server = tokens.authorization_server
            await account.store_grant(link.name, url, grant, [server.issuer, server.token_endpoint])
        return Authorization(connection=link.name, scopes=list(tokens.scopes))

    async def _for_user(self, link: Link) -> Authorization:
        from bdk_mcp.oauth.flow import as_secrets, save_grant
        from bdk_mcp.oauth.store import TokenFile

        async with AsyncExitStack() as stack:
            # First, so that nobody signs in only to learn that the tokens have nowhere to go.
            account = await stack.enter_async_context(open_account(self.values)) if self.option("store") else None
            tokens, grant = await self._in_browser(link)
            await save_grant(link, grant)
            secrets = as_secrets(link, tokens) if account else {}
            if account:
                await account.store_secrets(secrets)
        names = [name for name, value in secrets.items() if value]
        return Authorization(
            connection=link.name, path=str(TokenFile().path), scopes=list(tokens.scopes), secrets=names
        )

    async def _in_browser(self, link: Link) -> "tuple[Tokens, str]":
        from mcp.client.oauth import OAuthError

        from bdk_mcp.oauth.flow import authorize

        try:
            return await authorize(link, self._open)
        except (LinkError, OAuthError) as error:
            cause = link.without_secrets(str(error))
            raise UnauthenticatedError(f"Cannot authorize {link.name}: {cause}", code="oauth_failed") from None

    def _open(self, url: str) -> None:
        self.console.log("info", f"If no browser opens, open this on this machine: {url}")
        open_in_browser(url)

    @contextmanager
    def _link(self) -> Iterator[Link]:
        try:
            from bdk_runtime.loading.discovery import choose_project
            from bdk_runtime.loading.dotenv import project_env
            from bdk_runtime.loading.loader import load_project, require_valid
        except ModuleNotFoundError:
            message = f"bdk mcp oauth has to load the project. {install_hint('target', 'ephemeral')}"
            raise UnsupportedError(message, code="missing_pack") from None
        folder = self.project_dir()
        # In a project's own folder, --slug names the deployment.
        is_project = any((folder / name).is_dir() for name in ("bot", "agent"))
        root = choose_project(folder, None if is_project else self.option("slug")).root
        with project_env(root):
            project = load_project(root)
            links, name = dict(all_links(project)), self.argument("connection").removesuffix(".py")
            if name not in links:
                require_valid(project)
                raise NotFoundError(f"There is no connection {name!r}. Connections: {', '.join(links) or 'none'}.")
            if not (links[name].connection.oauth or links[name].connection.account):
                raise InvalidError(f"{name} does not use OAuth. Give it url= and oauth=True.")
            yield links[name]
