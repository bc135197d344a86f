from bdk.cli.options import flag_option
from bdk_github.plugin import WEBHOOK_SECRET
from bdk_scm.commands.events import ListEvents

INSTALL = flag_option("install", "Install or repair the GitHub CLI's webhook extension.")


class OnGitHub:
    kind = "github"
    title = "GitHub"
    secret_setting = WEBHOOK_SECRET


class ListGitHubEvents(OnGitHub, ListEvents):
    """List the GitHub channels under --dir, with their URLs and the events that their webhooks need."""
