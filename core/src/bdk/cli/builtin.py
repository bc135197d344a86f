"""The core as a pack: it declares its commands the way that any other does."""

from bdk.plugin import CommandSpec, hookimpl


@hookimpl
def bdk_commands() -> list[CommandSpec]:
    return [
        CommandSpec("version", "Print bdk's version.", "bdk.cli.commands.version:ShowVersion"),
    ]
