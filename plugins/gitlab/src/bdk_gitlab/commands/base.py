from bdk_gitlab.plugin import WEBHOOK_SECRET
from bdk_scm.commands.events import ListEvents
from bdk_scm.commands.recipe import PrintRecipe

_TRIGGERS = {"note": "Comments", "build": "Job events"}


class OnGitLab:
    kind = "gitlab"
    title = "GitLab"
    secret_setting = WEBHOOK_SECRET


class ListGitLabEvents(OnGitLab, ListEvents):
    """List the GitLab channels under --dir, with their URLs and the object kinds that their webhooks need."""


class ForwardGitLab(OnGitLab, PrintRecipe):
    """Print how to get live GitLab deliveries to this machine, through a tunnel."""

    def hook_step(self, url: str, events: list[str]) -> str:
        boxes = ", ".join(_TRIGGERS.get(name, f"{name.replace('_', ' ').capitalize()} events") for name in events)
        return f"In the project's Settings > Webhooks, add {url} with that secret token, and tick: {boxes}."
