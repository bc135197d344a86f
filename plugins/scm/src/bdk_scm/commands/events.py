from attrs import frozen

from bdk.cli.options import LISTING
from bdk.text import table
from bdk_scm.commands.base import PLACE, ForgeCommand, FoundChannel


@frozen
class Channels:
    channels: list[FoundChannel]


class ListEvents(ForgeCommand[Channels]):
    """List the channels under --dir, with their URLs and the events that their webhooks need."""

    options = [*PLACE, *LISTING]

    async def perform(self) -> Channels:
        return Channels([channel for channel, _ in self.listed(await self.found_channels())])

    def render(self, result: Channels) -> str:
        rows = [(each.url, ",".join(each.events) or "(no handlers)") for each in result.channels]
        return table(rows) or f"No {self.title} channels."
