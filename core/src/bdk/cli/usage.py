"""Help for one command."""

from inspect import cleandoc
from typing import Any, get_type_hints

from cleo.io.inputs.argument import Argument
from cleo.io.inputs.option import Option

from bdk.cli.command import Command
from bdk.cli.options import DRY_RUN, GLOBAL
from bdk.cli.overview import subcommands
from bdk.text import table


def has_effects(command: Command[Any]) -> bool:
    return type(command).effects is not Command.effects


def result_type(command: Command[Any]) -> Any:
    return get_type_hints(command.perform, include_extras=True).get("return", Any)


def usable_options(command: Command[Any]) -> list[Option]:
    return [option for option in command.definition.options if option is not DRY_RUN or has_effects(command)]


def command_help(command: Command[Any]) -> str:
    arguments, options = command.definition.arguments, usable_options(command)
    blocks = [
        command.description,
        " ".join([f"Usage: bdk {command.name}", *map(_placeholder, arguments), "[options]"]),
        cleandoc(command.help or type(command).__doc__ or ""),
        _section("Arguments", [(each.name, _explain(each)) for each in arguments]),
        _section("Options", [(_spelling(each), _explain(each)) for each in options if each not in GLOBAL]),
        _section("Global options", [(_spelling(each), _explain(each)) for each in options if each in GLOBAL]),
        subcommands(str(command.name)),
    ]
    return "\n\n".join(dict.fromkeys(filter(None, blocks)))


def _section(title: str, rows: list[tuple[str, str]]) -> str:
    return f"{title}:\n{table(rows, '  ')}" if rows else ""


def _placeholder(argument: Argument) -> str:
    text = f"<{argument.name}>{'...' if argument.is_list() else ''}"
    return text if argument.is_required() else f"[{text}]"


def _spelling(option: Option) -> str:
    short = f"-{option.shortcut}, " if option.shortcut else ""
    return f"{short}--{option.name}{' <value>' if option.accepts_value() else ''}{'...' if option.is_list() else ''}"


def _explain(item: Argument | Option) -> str:
    return f"{item.description} (default: {item.default})" if item.default else item.description
