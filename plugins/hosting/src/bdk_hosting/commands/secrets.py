"""`bdk secrets`."""

from attrs import frozen
from cleo.helpers import argument

from bdk.cli.command import Effect, Result
from bdk.cli.options import LISTING, flag_option, value_option
from bdk.errors import BdkError, NotFoundError, UsageError
from bdk.text import table
from bdk.wire import from_json
from bdk_hosting import rules
from bdk_hosting.commands.base import SLUG, DeploymentCommand
from bdk_hosting.commands.reading import read_file, read_values
from bdk_hosting.shapes import Accepted, SecretEntry


class _Change(DeploymentCommand[Result]):
    async def applied(self, answer: object) -> None:
        if error := await self.follow(self.slug, from_json(answer, Accepted)):
            raise BdkError(f"The change is stored, but the agent did not start with it. {error}", code="restart_failed")


@frozen
class SecretsSet:
    secret_names: list[str]


class SetSecrets(_Change[SecretsSet]):
    """Sets secrets from hidden prompts, or from one line of stdin each, and restarts the agent without a gap."""

    arguments = [SLUG, argument("names", "The secrets' names.", multiple=True)]
    options = [
        value_option("from-file", "Read the value of the one secret from this file, which may have several lines."),
        flag_option("from-argv", "Accept NAME=VALUE, although the shell's history and other users may see it."),
        flag_option("create", "Keep the secrets for a deployment that does not exist yet."),
    ]

    async def perform(self) -> SecretsSet:
        given = self._given()
        async with self.connected():
            if not self.option("create"):
                await self._require_deployment()  # Before anyone types a value.
            values = {name: value for name, value in given.items() if value is not None}
            if file := self.path_option("from-file"):
                values = {name: read_file(name, file) for name in given}
            elif missing := [name for name in given if name not in values]:
                values |= await read_values(self, missing)
            await self.applied(await self.call("POST", "/secrets", {"values": values, "create": self.option("create")}))
        return SecretsSet(list(given))

    async def effects(self) -> list[Effect]:
        description = f"Set {', '.join(self._given())} for {self.slug}, and restart it if it runs"
        return [Effect(description)] if self.option("create") else await self.effect(description)

    def render(self, result: SecretsSet) -> str:
        return f"Set {', '.join(result.secret_names)}."

    async def _require_deployment(self) -> None:
        try:
            await self.view(self.slug)
        except NotFoundError as error:
            raise NotFoundError(f"{error} Before a first deploy, pass --create.", code=error.code) from None

    def _given(self) -> dict[str, str | None]:
        self.exclusive("from-file", "from-argv")
        given: dict[str, str | None] = {}
        for word in self.argument("names"):
            name, equals, value = word.partition("=")
            if equals and not self.option("from-argv"):
                raise UsageError("A NAME=VALUE argument can end up in history. Pass only names, or add --from-argv.")
            if rules.secret_name(name) in given:
                raise UsageError(f"{name} is named twice.")
            given[name] = rules.secret_value(name, value) if equals else None
        if "from-file" in self.given and len(given) > 1:
            raise UsageError("--from-file sets one secret at a time.")
        return given


@frozen
class Secrets:
    secrets: list[SecretEntry]


class ListSecrets(DeploymentCommand[Secrets]):
    """Lists the names of a deployment's secrets, and never their values."""

    options = [*LISTING]

    async def perform(self) -> Secrets:
        async with self.connected():
            return Secrets(self.listed(from_json(await self.call("GET", "/secrets"), Secrets).secrets))

    def render(self, result: Secrets) -> str:
        rows = [(each.name, each.created_at) for each in result.secrets]
        return table([("NAME", "CREATED"), *rows]) if rows else "No secrets."


@frozen
class Removed:
    removed: bool


class UnsetSecret(_Change[Removed]):
    """Removes a secret, and restarts the agent without a gap."""

    arguments = [SLUG, argument("name", "The secret's name.")]

    async def perform(self) -> Removed:
        name = rules.secret_name(self.argument("name"))
        async with self.connected():
            await self.applied(answer := await self.call("DELETE", f"/secrets/{name}"))
        return from_json(answer, Removed)

    async def effects(self) -> list[Effect]:
        name = rules.secret_name(self.argument("name"))

        async def is_unset() -> bool:
            return name not in (await self.view(self.slug)).secret_names

        return await self.effect(f"Remove {name} from {self.slug}", is_no_op=is_unset)

    def render(self, result: Removed) -> str:
        return f"{self.argument('name')} {'is removed' if result.removed else 'was not set'}."
