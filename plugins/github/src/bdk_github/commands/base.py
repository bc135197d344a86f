from bdk.cli.options import flag_option
from bdk_github.plugin import WEBHOOK_SECRET
from bdk_scm.commands.events import ListEvents
from bdk_scm.signing import hub_signature

INSTALL = flag_option("install", "Install or repair the GitHub CLI's webhook extension.")


def webhook_headers(event: str, delivery: str, body: bytes, secret: str | None) -> dict[str, str]:
    headers = {"X-GitHub-Event": event, "X-GitHub-Delivery": delivery}
    return headers | {"X-Hub-Signature-256": hub_signature(body, secret)} if secret else headers


class OnGitHub:
    kind = "github"
    title = "GitHub"
    secret_setting = WEBHOOK_SECRET


class ListGitHubEvents(OnGitHub, ListEvents):
    """List the GitHub channels under --dir, with their URLs and the events that their webhooks need."""
