from abc import abstractmethod
from urllib.parse import urlsplit

from attrs import frozen

from bdk_scm.commands.base import PLACE, ForgeCommand, FoundChannel


@frozen
class Recipe:
    channels: list[FoundChannel]
    steps: list[str]


class PrintRecipe(ForgeCommand[Recipe]):
    """Print how to get live deliveries to this machine, through a tunnel."""

    options = PLACE

    @abstractmethod
    def hook_step(self, url: str, events: list[str]) -> str:
        """Where to add a webhook with this URL in the forge's settings, and which boxes to tick."""

    async def perform(self) -> Recipe:
        channels = [channel for channel, _ in await self.found_channels()]
        if not channels:
            return Recipe([], [f"Add a {self.title} channel as bot/channels/{self.kind}.py, and run this again."])
        local = urlsplit(channels[0].url)
        steps = [
            f"Put a long random {self.secret_setting.name} into .env.local.",
            f"Start the server, without --dev since a tunnel looks like this machine: bdk serve --port {local.port}",
            f"Open a tunnel, for example: cloudflared tunnel --url http://{local.netloc}",
            *(self.hook_step(f"https://TUNNEL{urlsplit(each.url).path}", each.events) for each in channels),
        ]
        return Recipe(channels, steps)

    def render(self, result: Recipe) -> str:
        return "\n".join(f"{number}. {step}" for number, step in enumerate(result.steps, 1))
