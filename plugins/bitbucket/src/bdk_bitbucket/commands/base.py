from bdk_bitbucket.plugin import WEBHOOK_SECRET
from bdk_scm.commands.events import ListEvents
from bdk_scm.commands.recipe import PrintRecipe


class OnBitbucket:
    kind = "bitbucket"
    title = "Bitbucket"
    secret_setting = WEBHOOK_SECRET


class ListBitbucketEvents(OnBitbucket, ListEvents):
    """List the Bitbucket channels under --dir, with their URLs and the event keys that their webhooks need."""


class ForwardBitbucket(OnBitbucket, PrintRecipe):
    """Print how to get live Bitbucket deliveries to this machine, through a tunnel."""

    def hook_step(self, url: str, events: list[str]) -> str:
        return f"In Repository settings > Webhooks, add {url} with that secret and these events: {', '.join(events)}."
