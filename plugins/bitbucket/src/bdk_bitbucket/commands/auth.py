import sys
from contextlib import aclosing

from attrs import frozen
from cleo.helpers import argument

from bdk.cli.command import Command, Effect
from bdk.cli.options import flag_option, value_option
from bdk.errors import BdkError, UsageError, describe
from bdk_bitbucket.logins import choose_site, connect, store
from bdk_bitbucket.sites import Site

HOST = value_option("host", "Which Bitbucket, where there are several.")


@frozen
class Standing:
    host: str
    storage: str | None
    user: str | None
    problem: str | None = None


@frozen
class Link:
    url: str


class Login(Command[Standing]):
    """Check a token, and store it in the OS keyring."""

    arguments = [argument("host", "The address of a Data Center, or bitbucket.org.")]
    options = [
        flag_option("token-stdin", "Read the token from stdin, and do not ask."),
        value_option("email", "On Cloud, the email that a personal API token belongs to."),
        flag_option("allow-insecure-storage", "Without a keyring, keep the token in a private file."),
    ]

    async def effects(self) -> list[Effect]:
        return [Effect(f"Store a token for {Site.at(self.argument('host')).web}")]

    async def perform(self) -> Standing:
        site, email = Site.at(self.argument("host")), self.option("email")
        if email and not site.cloud:
            raise UsageError("--email is only for Bitbucket Cloud.")
        piped = self.option("token-stdin")
        token = sys.stdin.read(8192) if piped else await self.ask("Token:", flag="token-stdin", secret=True)
        if not (token := token.removeprefix("\ufeff").strip()):
            raise UsageError("The token is empty.")
        async with aclosing(site.open(token, email)) as bb:
            user = await bb.me()
        return Standing(
            site.web, store(site, token, email, allow_file=self.option("allow-insecure-storage")), user.login
        )


class Status(Command[Standing]):
    """Show the Bitbucket in use, where its token is kept, and whether that still works."""

    options = [HOST, flag_option("check", "Exit with 1 if it does not.")]

    async def perform(self) -> Standing:
        bb, storage = connect(self.option("host"))
        async with aclosing(bb):
            try:
                return Standing(bb.site.web, storage, (await bb.me()).login)
            except BdkError as error:
                return Standing(bb.site.web, storage, None, describe(error))

    def exit_code(self, result: Standing) -> int:
        return int(bool(result.problem and self.option("check")))


class TokenUrl(Command[Link]):
    """Print the page on which to create a token."""

    options = [HOST]

    async def perform(self) -> Link:
        if (site := choose_site(self.option("host"))).cloud:
            return Link("https://id.atlassian.com/manage-profile/security/api-tokens")
        return Link(f"{site.web}/plugins/servlet/access-tokens/manage")

    def render(self, result: Link) -> str:
        return result.url
