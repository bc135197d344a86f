"""Manages the app through Slack's app-manifest API."""

import json
import os
from contextlib import aclosing
from functools import cached_property
from pathlib import Path
from typing import Any

from attrs import frozen
from cleo.helpers import argument

from bdk.cli.command import Effect
from bdk.cli.options import DIR, YES, value_option
from bdk.errors import BdkError, InvalidError, NotFoundError, TooLargeError, UnauthenticatedError
from bdk.private_files import write_private
from bdk.sessions import Image
from bdk_slack.api import Api, RefusedError
from bdk_slack.commands.base import NAME, POSTS, PREFIX, PROD, SLACK_TEAM, Result, SlackCommand, token_steps
from bdk_slack.commands.doctor import Report, examine
from bdk_slack.env_file import set_variables
from bdk_slack.plugin import CONFIG_TOKEN
from bdk_slack.tokens import Token

MAX_ICON_BYTES = 512 * 1024
PLACE = [DIR, PROD, SLACK_TEAM, value_option("team", "Has no effect: the app belongs to your Slack account.")]


@frozen
class App:
    app_id: str
    env: str


@frozen
class Created:
    ok: bool
    app_id: str
    env: str
    updated: bool
    doctor: Report


class AppCommand(SlackCommand[Result]):
    _config_token: str | None = None

    @property
    def _file(self) -> Path:
        return self.root / ".slack" / "bdk-apps.json"

    @cached_property
    def apps(self) -> dict[str, dict[str, str]]:
        """App ids by environment, then by workspace, which is "" if none was named."""
        if self.option("team"):
            self.console.warn("--team has no effect: the app belongs to your Slack account.")
        try:
            saved = json.loads(self._file.read_bytes()) if self._file.exists() else {}
            return {env: dict(saved.get(env, {})) for env in ("dev", "prod")}
        except (ValueError, TypeError, AttributeError):
            raise InvalidError(f"{self._file} is damaged. Restore it, or delete it to forget the apps.") from None

    @cached_property
    def team(self) -> str:
        known = list(self.apps[self.env])
        if len(known) > 1 and not self.option("slack-team"):
            raise InvalidError(f"There is an app in several workspaces. Pass --slack-team: {', '.join(known)}.")
        return self.option("slack-team") or next(iter(known), "")

    def app(self) -> App:
        if self.team not in self.apps[self.env]:
            raise NotFoundError(f"{self._file} lists no such {self.env} app. Make one with `bdk slack create`.")
        return App(self.apps[self.env][self.team], self.env)

    def save(self) -> None:
        write_private(self._file, json.dumps(self.apps, indent=2) + "\n")

    async def manage(self, method: str, **args: Any) -> Any:
        where = "Generate one at https://api.slack.com/apps; it lasts 12 hours."
        token = self._config_token or CONFIG_TOKEN.get()
        if not token and self.console.interactive:
            self.console.note(f"This needs an app configuration token. {where}")
            token = (await self.ask("Configuration token:", secret=True)).strip()
        if not token:
            raise UnauthenticatedError(f"Set {CONFIG_TOKEN.name} to an app configuration token. {where}")
        self._config_token = token
        async with aclosing(Api(token)) as api:
            try:
                return await api.call(method, patience=65, **args)
            except RefusedError as error:
                if error.code in ("token_expired", "invalid_auth", "not_allowed_token_type"):
                    raise UnauthenticatedError(
                        f"Slack refused the configuration token: {error.code}. {where}"
                    ) from None
                raise


def _icon(source: str) -> dict[str, Any]:
    if source.lower().startswith("https://"):
        return {"url": source}
    file = Path(source).expanduser()
    if not file.is_file():
        raise NotFoundError(f"The icon {source} is neither a file nor an https address.")
    if file.stat().st_size > MAX_ICON_BYTES:
        raise TooLargeError(f"The icon {source} is over the limit of 512 KB.")
    content = file.read_bytes()
    if (image := Image.of(content)) is None or image.media_type == "image/webp":
        raise InvalidError(f"The icon {source} is not a PNG, JPG or GIF.")
    return {"file": content}


class Create(AppCommand[Created]):
    """Create the app, or overwrite its manifest. Then store its two tokens in .env.local, and check them."""

    options = [*PLACE, NAME, value_option("icon", "An https address or a file."), *PREFIX, POSTS]

    async def perform(self) -> Created:
        icon = _icon(self.option("icon")) if self.option("icon") else None
        files, manifest = self.channel_files(), json.dumps(self.manifest(self.env))
        tokens, apps = self.tokens, self.apps[self.env]
        if updated := self.team in apps:
            answer = await self.manage("apps.manifest.update", app_id=apps[self.team], manifest=manifest)
            if answer["permissions_updated"]:
                self.console.warn("The app's scopes changed. Install it again.")
        else:
            answer = await self.manage("apps.manifest.create", manifest=manifest, team_id=self.team or None)
            apps[self.team] = answer["app_id"]
            self.save()
        app_id = apps[self.team]
        self.write(files)
        if icon:
            try:
                await self.manage("apps.icon.set", app_id=app_id, **icon)
            except BdkError as error:
                self.console.warn(f"{error} Set the icon later with `bdk slack icon`.")
        for step in token_steps(tokens, f"https://api.slack.com/apps/{app_id}"):
            self.console.note(step)
        if self.console.interactive:
            for token in (tokens.bot, tokens.app):
                await self._store(token, may_keep=updated and token.is_set())
        else:
            self.console.note("Put both in .env.local, and run `bdk slack doctor`.")
        report = await examine(tokens, team=self.team or None)
        return Created(report.ok, app_id, self.env, updated, report)

    async def _store(self, token: Token, *, may_keep: bool) -> None:
        question = f"Paste {token.variable}{' (Enter keeps it)' if may_keep else ''}:"
        while not token.fits(value := (await self.ask(question, secret=True)).strip()):
            if may_keep and not value:
                return
            self.console.warn(f"That token starts with {token.start}.")
        set_variables(self.root / ".env.local", {token.variable: value})
        os.environ[token.variable] = value

    async def effects(self) -> list[Effect]:
        verb = "Overwrite the manifest of" if self.team in self.apps[self.env] else "Create"
        icon = [Effect("Set its icon")] if self.option("icon") and _icon(self.option("icon")) else []
        files = self.writing(self.channel_files())
        return [Effect(f"{verb} the {self.env} Slack app"), *icon, *files, Effect("Store its tokens in .env.local")]

    def render(self, result: Created) -> str:
        return f"{'Updated' if result.updated else 'Created'} the {result.env} app {result.app_id}.\n{result.doctor}"

    def exit_code(self, result: Created) -> int:
        return 0 if result.ok else 1


class Destroy(AppCommand[App]):
    """Delete the app from Slack. Its tokens stay in .env.local, and stop working."""

    options = [*PLACE, YES]

    async def perform(self) -> App:
        app = self.app()
        if self.console.interactive:
            await self.require_confirmation(f"Delete the {app.env} Slack app {app.app_id} for good?")
        try:
            await self.manage("apps.manifest.delete", app_id=app.app_id)
        except RefusedError as error:
            if error.code != "app_not_found":
                raise
            self.console.warn("Slack no longer has this app.")
        del self.apps[self.env][self.team]
        self.save()
        return app

    async def effects(self) -> list[Effect]:
        return [Effect(f"Delete the Slack app {self.app().app_id}")]

    def render(self, result: App) -> str:
        return f"Deleted the {result.env} app {result.app_id}."


class SetIcon(AppCommand[App]):
    """Set the app's icon: a PNG, JPG or GIF of at most 512 KB, and 512 to 2,000 pixels a side."""

    arguments = [argument("source", "An https address or a file.")]
    options = PLACE

    async def perform(self) -> App:
        await self.manage("apps.icon.set", **_icon(self.argument("source")), app_id=self.app().app_id)
        return self.app()

    async def effects(self) -> list[Effect]:
        _icon(self.argument("source"))
        return [Effect(f"Set the icon of the Slack app {self.app().app_id}")]

    def render(self, result: App) -> str:
        return f"Set the icon of the {result.env} app {result.app_id}."
