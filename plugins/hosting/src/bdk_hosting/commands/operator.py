"""The operator's commands. They work on the state folder, whether or not the control plane is running."""

from contextlib import closing
from pathlib import Path

from attrs import frozen
from cleo.helpers import argument

from bdk.cli.command import Command, Effect, Result
from bdk.cli.options import LISTING, flag_option, value_option
from bdk.errors import UsageError
from bdk.text import table
from bdk_hosting import rules, settings
from bdk_hosting.commands.reading import read_values
from bdk_hosting.plane.database import FILE_NAME, Database
from bdk_hosting.plane.identities import Identities, Key

STATE_ROOT = value_option("state-root", f"The control plane's folder. The default is {settings.STATE_ROOT.name}.")
_TEAM = value_option("team", "The team, which need not exist yet.", default=rules.DEFAULT_TEAM)
_INVITATION_HOURS = 72


class OperatorCommand(Command[Result]):
    @property
    def state_root(self) -> Path:
        from platformdirs import user_data_path

        return self.path_option("state-root", settings.STATE_ROOT.get() or user_data_path("bdk", False) / "hosting")

    @property
    def team(self) -> str:
        return rules.slug(self.option("team"), "team")

    def database(self, *, create: bool = True) -> closing[Database]:
        if create and not (self.state_root / FILE_NAME).exists():
            self.console.note(f"Making a new control plane in {self.state_root}. For another, pass its --state-root.")
        return closing(Database(self.state_root, create=create))


@frozen
class NewKey:
    api_key: str
    id: str
    team: str


class CreateKey(OperatorCommand[NewKey]):
    """Makes a key and prints it, this once. Only its hash is kept."""

    options = [
        STATE_ROOT,
        _TEAM,
        value_option("name", "A label for the key.", default="API key"),
        value_option("user", "Whose key it is. The default is a service account of its own."),
    ]

    async def perform(self) -> NewKey:
        team, name, user = self.team, rules.label(self.option("name"), "key name"), self.option("user")
        with self.database() as database:
            secret, key = Identities(database).create_key(team, user and rules.label(user, "user"), name)
        self.console.note(f"Made {key.id} for the team {team}. It is not shown again.")
        return NewKey(secret, key.id, team)

    async def effects(self) -> list[Effect]:
        return [Effect(f"Make a key for the team {self.team} in {self.state_root}")]

    def render(self, result: NewKey) -> str:
        return result.api_key


@frozen
class Keys:
    keys: list[Key]


class ListKeys(OperatorCommand[Keys]):
    """Lists keys, newest first, without their values."""

    options = [STATE_ROOT, value_option("team", "Only this team's keys."), *LISTING]

    async def perform(self) -> Keys:
        with self.database(create=False) as database:
            return Keys(self.listed(Identities(database).keys(self.option("team"))))

    def render(self, result: Keys) -> str:
        rows = [(key.id, key.team, key.user, key.name, key.created_at, key.revoked_at or "") for key in result.keys]
        return table([("ID", "TEAM", "USER", "NAME", "CREATED", "REVOKED"), *rows]) if rows else "There are no keys."


class RevokeKey(OperatorCommand[Key]):
    """Makes a key stop working at once."""

    arguments = [argument("id", "The key's id, from bdk hosting keys list.")]
    options = [STATE_ROOT]

    async def perform(self) -> Key:
        with self.database(create=False) as database:
            return Identities(database).revoke(self.argument("id"))

    async def effects(self) -> list[Effect]:
        with self.database(create=False) as database:
            key = Identities(database).key(self.argument("id"))
        return [Effect(f"Revoke {key.id}, of {key.user}", "no-op" if key.revoked_at else "would-apply")]

    def render(self, result: Key) -> str:
        return f"Revoked {result.id}, of {result.user}."


@frozen
class Invitation:
    invitation: str
    team: str
    user: str


class Invite(OperatorCommand[Invitation]):
    """Prints an invitation, which lets one person finish one `bdk login` in a browser."""

    arguments = [argument("user", "The person's name or email address.")]
    options = [STATE_ROOT, _TEAM, value_option("hours", f"How long it lasts. The default is {_INVITATION_HOURS}.")]

    async def perform(self) -> Invitation:
        team, user = self.team, rules.label(self.argument("user"), "user")
        hours = self.int_option("hours", _INVITATION_HOURS, maximum=24 * 30)
        with self.database() as database:
            return Invitation(Identities(database).invite(team, user, hours * 3600), team, user)

    async def effects(self) -> list[Effect]:
        return [Effect(f"Invite {self.argument('user')} to the team {self.team}")]

    def render(self, result: Invitation) -> str:
        return result.invitation


@frozen
class ProviderSet:
    team: str
    issuer: str | None


class SetProvider(OperatorCommand[ProviderSet]):
    """Lets a team's members sign in through its OpenID Connect provider. The redirect URI is URL/login/callback."""

    options = [
        STATE_ROOT,
        _TEAM,
        value_option("issuer", "The provider's issuer URL."),
        value_option("client-id", "The client's id at the provider."),
        flag_option("public-client", "The client has no secret. Otherwise it is read from a prompt or stdin."),
        value_option("allow", "Admit this verified address, everyone at @domain, or * for all.", multiple=True),
        flag_option("remove", "Remove the team's provider."),
    ]

    async def perform(self) -> ProviderSet:
        from bdk_hosting.plane.oidc import Provider, save_provider
        from bdk_hosting.plane.vault import Vault

        team, provider = self.team, None
        if issuer := self._issuer():
            secret = None if self.option("public-client") else await read_values(self, ["Client secret"])
            allowed = [entry.strip().lower() for entry in self.option("allow")]
            provider = Provider(issuer, self.option("client-id"), (secret and secret["Client secret"]) or None, allowed)
        with self.database(create=provider is not None) as database:
            save_provider(Vault(database), team, provider)
        return ProviderSet(team, issuer)

    async def effects(self) -> list[Effect]:
        if self._issuer():
            return [Effect(f"Set the OIDC provider of the team {self.team}")]
        from bdk_hosting.plane.oidc import has_provider

        with self.database(create=False) as database:
            is_set = has_provider(database, self.team)
        return [Effect(f"Remove the OIDC provider of the team {self.team}", "would-apply" if is_set else "no-op")]

    def render(self, result: ProviderSet) -> str:
        return f"The team {result.team} signs in {f'at {result.issuer}' if result.issuer else 'by invitation only'}."

    def _issuer(self) -> str | None:
        needed = ("issuer", "client-id", "allow")
        if self.option("remove"):
            for flag in (*needed, "public-client"):
                self.exclusive("remove", flag)
            return None
        if missing := [flag for flag in needed if not self.option(flag)]:
            raise UsageError(f"--{missing[0]} is required.")
        if any("@" not in entry and entry != "*" for entry in self.option("allow")):
            raise UsageError("--allow takes an address, @domain or *.")
        return rules.web_url(self.option("issuer"), "--issuer")
