from bdk.plugin import ChannelSpec, CommandSpec, GroupSpec, Setting, hookimpl

BOT_TOKEN = Setting("SLACK_BOT_TOKEN", "A Slack app's bot token. It may have an agent's prefix.", secret=True)
APP_TOKEN = Setting("SLACK_APP_TOKEN", "A Slack app's app-level token. It may have an agent's prefix.", secret=True)
CONFIG_TOKEN = Setting("SLACK_CONFIG_TOKEN", "A Slack app configuration token, to manage apps.", secret=True)
BASE_URL = Setting("SLACK_API_BASE_URL", "The address of Slack's Web API.", default="https://slack.com/api/")

_COMMANDS = [
    ("setup", "Print the ways to set up a Slack app.", "manual:Setup"),
    ("create", "Create or update the agent's Slack app, and store its tokens.", "apps:Create"),
    ("destroy", "Delete the agent's Slack app.", "apps:Destroy"),
    ("icon", "Set the Slack app's icon.", "apps:SetIcon"),
    ("init", "Write the files for a Slack app that you manage yourself.", "manual:Init"),
    ("manifest", "Generate Slack app manifests.", "manual:Manifests"),
    ("doctor", "Check Slack tokens, scopes, Socket Mode and channels.", "doctor:Doctor"),
]


@hookimpl
def bdk_groups() -> list[GroupSpec]:
    return [GroupSpec("slack", "Set up the agent's Slack app.")]


@hookimpl
def bdk_commands() -> list[CommandSpec]:
    return [CommandSpec(f"slack {name}", summary, f"bdk_slack.commands.{load}") for name, summary, load in _COMMANDS]


@hookimpl
def bdk_channels() -> list[ChannelSpec]:
    return [ChannelSpec("slack", "bdk_slack.channel:SlackChannel")]


@hookimpl
def bdk_settings() -> list[Setting]:
    return [BOT_TOKEN, APP_TOKEN, CONFIG_TOKEN, BASE_URL]
