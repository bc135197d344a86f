"""What the slack commands share: the project, its channel, and the files that they write."""

from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from bdk.cli.command import Command, Effect
from bdk.cli.options import flag_option, value_option
from bdk.project import Project
from bdk_runtime.loading.discovery import choose_project
from bdk_runtime.loading.dotenv import load_env
from bdk_runtime.loading.loader import load_project, require_valid
from bdk_slack.channel import SlackChannel
from bdk_slack.manifest import manifest
from bdk_slack.tokens import Tokens, checked_prefix, prefix_of

Result = TypeVar("Result")

NAME = value_option("name", "The app's name. The default is the agent's.")
PROD = flag_option("prod", "The production app, not the development one.")
SLACK_TEAM = value_option("slack-team", "The Slack workspace's id.")
POSTS = flag_option("channel-posts", "Also subscribe to posts in channels.")
PREFIX = [
    value_option("prefix", "What the tokens' variables start with. The default is the folder's name."),
    flag_option("no-prefix", "Use SLACK_BOT_TOKEN and SLACK_APP_TOKEN."),
]


class SlackCommand(Command[Result]):
    def project_dir(self) -> Path:
        return self.path_option("dir", ".")

    @cached_property
    def root(self) -> Path:
        root = choose_project(self.project_dir()).root
        load_env(root)
        return root

    @cached_property
    def project(self) -> Project:
        project = load_project(self.root)
        require_valid(project)
        return project

    @property
    def channel(self) -> SlackChannel | None:
        return next((each for each in self.project.values("channels").values() if isinstance(each, SlackChannel)), None)

    @property
    def env(self) -> str:
        return "prod" if self.option("prod") else "dev"

    @cached_property
    def tokens(self) -> Tokens:
        self.exclusive("prefix", "no-prefix")
        own = self.channel.tokens if self.channel else Tokens(prefix_of(self.root.name))
        if not (self.option("no-prefix") or self.option("prefix")):
            return own
        chosen = Tokens(checked_prefix(self.option("prefix") or ""))
        if self.channel and chosen != own:
            self.console.warn(f'The channel reads {own.bot.variable}. Give it token_prefix="{chosen.prefix}".')
        return chosen

    def manifest(self, env: str) -> dict[str, Any]:
        posts = self.option("channel-posts") or bool(self.channel and self.channel.policy.channel_posts)
        return manifest(self.option("name") or self.project.name, env, channel_posts=posts)

    def channel_files(self) -> dict[Path, str]:
        """The channel, unless there is one, and what keeps the tokens out of git."""
        files = {}
        file, ignore = self.project.folder / "channels" / "slack.py", self.root / ".gitignore"
        if self.channel is None and not file.exists():
            posts = ", channel_posts=[]" if self.option("channel-posts") else ""
            hint = "# List the ids of the channels whose posts the agent should answer.\n" if posts else ""
            line = f'channel = SlackChannel(token_prefix="{self.tokens.prefix}"{posts})'
            files[file] = f"from bdk_slack import SlackChannel\n\n{hint}{line}\n"
        ignored = ignore.read_bytes().decode(errors="surrogateescape") if ignore.exists() else ""
        if not {".env.local", ".env*", ".env.*"} & set(ignored.split()):
            files[ignore] = ignored + ("\n" if ignored and not ignored.endswith("\n") else "") + ".env.local\n"
        return files

    def write(self, files: dict[Path, str]) -> list[str]:
        for file, text in files.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode(errors="surrogateescape"))
        return [file.relative_to(self.root).as_posix() for file in files]

    def writing(self, files: dict[Path, str]) -> list[Effect]:
        return [Effect(f"Write {file.relative_to(self.root).as_posix()}") for file in files]


def token_steps(tokens: Tokens, page: str) -> list[str]:
    return [
        f"At {page}, choose Install App, and copy the Bot User OAuth Token for {tokens.bot.variable}.",
        f"Under Basic Information, generate an app-level token with connections:write for {tokens.app.variable}.",
    ]
