from bdk.plugin import ChannelSpec, CommandSpec, GroupSpec, Setting, hookimpl

WEBHOOK_SECRET = Setting("GITLAB_WEBHOOK_SECRET", "The webhook's signing token or secret token.", secret=True)
TOKEN = Setting("GITLAB_TOKEN", "A token for GitLab's API.", secret=True)
BASE_URL = Setting("GITLAB_API_BASE_URL", "The address of GitLab's API.", default="https://gitlab.com/api/v4")

_COMMANDS = [
    ("replay", "Post GitLab webhooks, made from a merge request or saved, to a server.", "replay:ReplayGitLab"),
    ("events", "List GitLab channels, with their URLs and events.", "base:ListGitLabEvents"),
    ("forward", "Print how to get live GitLab webhooks to a local server.", "base:ForwardGitLab"),
]


@hookimpl
def bdk_groups() -> list[GroupSpec]:
    return [GroupSpec("gitlab", "Try GitLab channels locally.")]


@hookimpl
def bdk_commands() -> list[CommandSpec]:
    return [CommandSpec(f"gitlab {name}", summary, f"bdk_gitlab.commands.{load}") for name, summary, load in _COMMANDS]


@hookimpl
def bdk_channels() -> list[ChannelSpec]:
    return [ChannelSpec("gitlab", "bdk_gitlab.channel:GitLabChannel")]


@hookimpl
def bdk_settings() -> list[Setting]:
    return [WEBHOOK_SECRET, TOKEN, BASE_URL]
