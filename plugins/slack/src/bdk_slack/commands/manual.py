"""For an app that its owner manages."""

import asyncio
import json
import shutil
import sys
from pathlib import Path
from typing import Any

from attrs import frozen

from bdk.cli.command import Command, Effect
from bdk.cli.options import DIR, flag_option, value_option
from bdk.errors import BdkError, NotFoundError, UsageError
from bdk_slack.commands.base import NAME, POSTS, PREFIX, PROD, SLACK_TEAM, SlackCommand, token_steps

CHOICES = """\
There are two ways to give an agent its Slack app.

  bdk slack create         Creates the app with a configuration token from https://api.slack.com/apps,
                           asks for the app's two tokens, and stores them in .env.local.
  bdk slack init --manual  Writes the channel, the manifests and the steps, for an app that you manage.

Then run `bdk slack doctor` and `bdk dev`, and mention the bot."""


@frozen
class Choices:
    text: str


@frozen
class Written:
    files: list[str]


@frozen
class Printed:
    """One manifest, in Slack's own format."""

    manifest: dict[str, Any]


class Setup(Command[Choices]):
    """Print the ways to set up a Slack app. It changes nothing."""

    async def perform(self) -> Choices:
        return Choices(CHOICES)

    def render(self, result: Choices) -> str:
        return result.text


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def _manifest_files(command: SlackCommand[Any], *envs: str) -> dict[Path, str]:
    return {command.root / ".slack" / f"manifest.{env}.json": _json(command.manifest(env)) for env in envs}


class Manifests(SlackCommand[Written | Printed]):
    """Write the app's manifests to .slack/, or print them."""

    options = [
        DIR,
        NAME,
        value_option("env", "dev, prod or both.", default="both"),
        POSTS,
        flag_option("print", "Print the JSON, and write nothing."),
    ]

    @property
    def envs(self) -> list[str]:
        env = self.choice_option("env", ("dev", "prod", "both"))
        return ["dev", "prod"] if env == "both" else [env]

    async def perform(self) -> Written | Printed:
        if not self.option("print"):
            return Written(self.write(_manifest_files(self, *self.envs)))
        each = {env: self.manifest(env) for env in self.envs}
        return Printed(each if len(each) > 1 else each[self.envs[0]])

    async def effects(self) -> list[Effect]:
        return [] if self.option("print") else self.writing(_manifest_files(self, *self.envs))

    def render(self, result: Written | Printed) -> str:
        if isinstance(result, Printed):
            return _json(result.manifest).rstrip()
        return "\n".join(f"Wrote {file}" for file in result.files)


class Init(SlackCommand[Written]):
    """Write the channel, the manifests, a Slack CLI project and the setup steps. Existing files are kept."""

    options = [
        flag_option("manual", "Required: you manage the app yourself."),
        *(DIR, NAME, *PREFIX, POSTS, SLACK_TEAM, PROD),
        flag_option("install", "Then install the app with Slack's own CLI."),
        flag_option("no-install", "Only write the files. This is the default."),
    ]

    def _files(self) -> dict[Path, str]:
        self.exclusive("install", "no-install")
        if not self.option("manual"):
            raise UsageError("Pass --manual, or run `bdk slack create` to have the app made for you.")
        if self.option("install") and not shutil.which("slack"):
            raise NotFoundError("--install needs Slack's CLI, `slack`, on the PATH. Install it, or leave the flag out.")
        if self.option("slack-team") and not self.option("install"):
            self.console.warn("--slack-team has no effect without --install.")
        steps = [
            f"At https://api.slack.com/apps, create an app from .slack/manifest.{self.env}.json.",
            *token_steps(self.tokens, "the app's page"),
            "Put both in .env.local, and run `bdk slack doctor`.",
        ]
        # Slack's CLI adds flags to a hook's command, which `sh -c` takes as unused arguments.
        hooks = {"hooks": {"get-manifest": f"sh -c 'cat .slack/manifest.{self.env}.json'"}}
        folder = self.root / ".slack"
        files = _manifest_files(self, "dev", "prod") | {
            folder / "hooks.json": _json(hooks),
            folder / "config.json": _json({"manifest": {"source": "local"}}),
            folder / "SETUP.md": "# Slack setup\n\n" + "".join(f"{n}. {step}\n" for n, step in enumerate(steps, 1)),
        }
        return self.channel_files() | {file: text for file, text in files.items() if not file.exists()}

    async def perform(self) -> Written:
        written = Written(self.write(self._files()))
        if self.option("install"):
            args = ["app", "install", "--environment", "deployed" if self.option("prod") else "local"]
            args += ["--team", team] if (team := self.option("slack-team")) else []
            process = await asyncio.create_subprocess_exec("slack", *args, cwd=self.root, stdout=sys.stderr)
            if await process.wait():
                raise BdkError("`slack app install` failed. The files are written; .slack/SETUP.md has the steps.")
        return written

    async def effects(self) -> list[Effect]:
        return self.writing(self._files()) + ([Effect("Run `slack app install`")] if self.option("install") else [])

    def render(self, result: Written) -> str:
        return "\n".join([*(f"Wrote {file}" for file in result.files), "Next, follow .slack/SETUP.md."])
