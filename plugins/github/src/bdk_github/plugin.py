from bdk.plugin import ChannelSpec, CommandSpec, GroupSpec, Setting, hookimpl

WEBHOOK_SECRET = Setting("GITHUB_WEBHOOK_SECRET", "Verifies GitHub's deliveries, and signs replayed ones.", secret=True)
TOKEN = Setting("GITHUB_TOKEN", "A token for GitHub's API.", aliases=("GH_TOKEN",), secret=True)
APP_ID = Setting("GITHUB_APP_ID", "A GitHub App's id or client id.")
APP_KEY = Setting("GITHUB_APP_PRIVATE_KEY", "That App's private key, as PEM.", secret=True)
INSTALLATION = Setting("GITHUB_APP_INSTALLATION_ID", "That App's installation, if not each repository's own.")
BASE_URL = Setting("GITHUB_API_BASE_URL", "The address of GitHub's API.", default="https://api.github.com")

_COMMANDS = [
    ("forward", "Forward live GitHub webhooks to a local server.", "forward:Forward"),
    ("replay", "Post GitHub webhooks, made from a pull request or saved, to a server.", "replay:ReplayGitHub"),
    ("events", "List GitHub channels, with their URLs and events.", "base:ListGitHubEvents"),
    ("doctor", "Check the GitHub CLI, its login and its webhook extension.", "doctor:Doctor"),
]


@hookimpl
def bdk_groups() -> list[GroupSpec]:
    return [GroupSpec("github", "Try GitHub channels locally.")]


@hookimpl
def bdk_commands() -> list[CommandSpec]:
    return [CommandSpec(f"github {name}", summary, f"bdk_github.commands.{load}") for name, summary, load in _COMMANDS]


@hookimpl
def bdk_channels() -> list[ChannelSpec]:
    return [ChannelSpec("github", "bdk_github.channel:GitHubChannel")]


@hookimpl
def bdk_settings() -> list[Setting]:
    return [WEBHOOK_SECRET, TOKEN, APP_ID, APP_KEY, INSTALLATION, BASE_URL]
