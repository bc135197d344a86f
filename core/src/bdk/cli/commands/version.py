from attrs import frozen

from bdk.cli.command import Command
from bdk.registry import version


@frozen
class Version:
    name: str
    version: str


class ShowVersion(Command[Version]):
    async def perform(self) -> Version:
        return Version("bdk", version())

    def render(self, result: Version) -> str:
        return result.version
