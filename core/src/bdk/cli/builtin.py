"""The core as a pack: it declares its commands the way that any other does."""

from bdk.plugin import CommandSpec, hookimpl
from bdk.settings import CONFIG_DIR, Setting


@hookimpl
def bdk_commands() -> list[CommandSpec]:
    return [
        CommandSpec("help", "Show the commands, or one command's options.", "bdk.cli.commands.help:ShowHelp"),
        CommandSpec("version", "Print bdk's version.", "bdk.cli.commands.version:ShowVersion"),
        CommandSpec("plugins", "List the installed packs, and why any failed.", "bdk.cli.commands.plugins:ListPacks"),
        CommandSpec("completions", "Print a shell's completions.", "bdk.cli.commands.completions:PrintCompletions"),
    ]


@hookimpl
def bdk_settings() -> list[Setting]:
    return [CONFIG_DIR]
