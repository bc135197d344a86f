from attrs import frozen
from cleo.helpers import argument

from bdk.cli import overview, routing
from bdk.cli.command import Command
from bdk.cli.parsing import build
from bdk.cli.usage import command_help


@frozen
class Help:
    text: str


class ShowHelp(Command[Help]):
    arguments = [argument("command", "A command, or the first words of several.", optional=True, multiple=True)]

    async def perform(self) -> Help:
        name, rest = routing.route(self.argument("command"))
        if name in routing.commands():
            return Help(command_help(build(routing.commands()[name], self.console)))
        if rest:
            raise routing.unknown_command(name, rest[0])
        return Help(overview.group_help(name) if name else overview.overview())

    def render(self, result: Help) -> str:
        return result.text
