from typing import Literal

from attrs import frozen
from cleo.helpers import argument

from bdk.cli.command import Command
from bdk.cli.options import DRY_RUN
from bdk.cli.parsing import build
from bdk.cli.routing import commands
from bdk.cli.usage import has_effects
from bdk.errors import describe
from bdk.text import table


@frozen
class Entry:
    name: str
    summary: str
    pack: str
    dry_run: Literal["preview", "own", "none"]
    """Whether `--dry-run` previews the changes, has a meaning of the command's own, or is refused."""
    error: str | None = None


@frozen
class Catalogue:
    commands: list[Entry]


class ShowCatalogue(Command[Catalogue]):
    arguments = [argument("group", "List only the commands that start with these words.", optional=True)]

    async def perform(self) -> Catalogue:
        start = f"{self.argument('group') or ''} ".lstrip()
        return Catalogue([self._entry(name) for name in sorted(commands()) if name.startswith(start)])

    def render(self, result: Catalogue) -> str:
        rows = [(each.name, each.dry_run, each.error or each.summary) for each in result.commands]
        return table([("COMMAND", "DRY RUN", "SUMMARY"), *rows])

    def _entry(self, name: str) -> Entry:
        pack, spec = commands().claims[name][0]
        try:
            command = build(commands()[name], self.console)
        except Exception as error:
            return Entry(name, spec.summary, pack, "none", describe(error))
        if command.definition.option("dry-run") is not DRY_RUN:
            return Entry(name, spec.summary, pack, "own")
        return Entry(name, spec.summary, pack, "preview" if has_effects(command) else "none")
