"""Binds a command line to a command, mending the cases where cleo alone would guess."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from cleo.exceptions import CleoError
from cleo.io.inputs.argv_input import ArgvInput
from cleo.io.inputs.definition import Definition
from cleo.io.inputs.option import Option

from bdk import registry
from bdk.cli.command import Command
from bdk.cli.console import Console
from bdk.cli.options import GLOBAL
from bdk.cli.routing import suggestion
from bdk.cli.signals import Signals
from bdk.errors import ConflictError, UnsupportedError, UsageError
from bdk.plugin import CommandSpec, OptionsSpec
from bdk.text import shorten


def build(spec: CommandSpec, console: Console) -> Command[Any]:
    """The command, with its own options, those of other packs, and the global ones that it leaves free."""
    kind = registry.load(spec.load)
    if not (isinstance(kind, type) and issubclass(kind, Command)):
        raise UnsupportedError(f"{spec.load} is not a bdk.cli.command.Command. Update its pack.", code="broken_pack")
    command: Command[Any] = kind()
    command.name, command.description = spec.name, spec.summary
    command.console, command.signals, command.meta = console, Signals(), {}
    definition = command.definition
    definition.add_arguments(command.arguments)
    for option in command.declared_options():
        if not definition.has_option(option.name):
            definition.add_option(option)
    _add_from_other_packs(spec.name, definition, console)
    for option in GLOBAL:
        if not definition.has_option(option.name):
            definition.add_option(option)
    return command


def _add_from_other_packs(name: str, definition: Definition, console: Console) -> None:
    owners = dict.fromkeys(definition.option_defaults, "the command's own pack")
    for pack, spec in chain(*registry.installed().declared(OptionsSpec).claims.values()):
        if spec.command != name:
            continue
        try:
            options = registry.load(spec.load)
        except UnsupportedError as error:
            console.warn(error.message)
            continue
        for option in options:
            if option.name in owners and definition.option(option.name) is not option:
                message = f"--{option.name} of bdk {name} is claimed by {owners[option.name]} and the pack"
                raise ConflictError(f"{message} {pack}. Uninstall one.", code="name_clash")
            owners[option.name] = f"the pack {pack}"
            definition.add_option(option)


class CommandLine:
    """Tokens sorted into options and positionals. It notes faults and goes on, so that `--help` still works."""

    def __init__(self, definition: Definition, tokens: Sequence[str], *, forwards: bool = False) -> None:
        self._definition = definition
        self.options: list[tuple[Option, str | None]] = []
        self.positionals: list[str] = []
        self.faults: list[str] = []
        self._unknown: list[str] = []
        pending = list(reversed(tokens))
        while pending and (token := pending.pop()) != "--":
            if forwards and self.positionals and token != "-h" and not self._long(token):
                self.positionals.append(token)
            elif token.startswith("--"):
                name, equals, value = token[2:].partition("=")
                self._take(f"--{name}", self._long(token), value if equals else None, pending)
            elif token.startswith("-") and token != "-" and not token[1].isdigit():
                for spelling, option, attached in self._shorts(token):
                    self._take(spelling, option, attached, pending)
            else:
                self.positionals.append(token)
        self.bare = list(self.positionals)
        """The positionals before any `--`."""
        self.positionals += reversed(pending)

    def has(self, option: Option) -> bool:
        return any(given is option for given, _ in self.options)

    def value(self, option: Option) -> str | None:
        return next((value for given, value in self.options if given is option), None)

    def bind(self, command: Command[Any]) -> None:
        for name in self._unknown:
            if hint := command.missing_option_hint(name):
                raise UsageError(f"Unknown option --{name}. {hint}")
        if self.faults:
            raise UsageError(self.faults[0])
        arguments = self._definition.arguments
        if extra := self.positionals[self._definition.argument_count :]:
            hint = command.extra_argument_hint(extra[0]) or f"See bdk {command.name} --help."
            raise UsageError(f"Unexpected argument '{shorten(extra[0], 40)}'. {hint}")
        if missing := [each.name for each in arguments[len(self.positionals) :] if each.is_required()]:
            raise UsageError(f"Missing the argument <{missing[0]}>. See bdk {command.name} --help.")
        tokens = [f"--{option.name}" if value is None else f"--{option.name}={value}" for option, value in self.options]
        try:
            parsed = ArgvInput(["bdk", *tokens, "--", *self.positionals], self._definition)
        except CleoError as error:
            raise UsageError(f"{error}.") from None
        command.values, command.positionals = parsed.options, parsed.arguments
        command.given = frozenset(option.name for option, _ in self.options)

    def _long(self, token: str) -> Option | None:
        name = token[2:].partition("=")[0]
        return self._definition.option(name) if token.startswith("--") and self._definition.has_option(name) else None

    def _shorts(self, token: str) -> Iterator[tuple[str, Option | None, str | None]]:
        for end, letter in enumerate(token[1:], 2):
            if not self._definition.has_shortcut(letter):
                yield f"-{letter}", None, None
                return
            option = self._definition.option_for_shortcut(letter)
            if option.accepts_value():
                yield f"-{letter}", option, token[end:].removeprefix("=") if token[end:] else None
                return
            if token[end:] and not all(map(self._definition.has_shortcut, token[1:])):
                yield shorten(token, 40), None, None
                return
            yield f"-{letter}", option, None

    def _take(self, spelling: str, option: Option | None, value: str | None, pending: list[str]) -> None:
        if option is None:
            names = [f"--{name}" for name in self._definition.option_defaults]
            hint = suggestion(spelling, names) or "--help lists the options."
            self.faults.append(f"Unknown option {shorten(spelling, 40)}. {hint}")
            self._unknown.append(spelling[2:])
            return
        if value is None and option.accepts_value() and pending and self._is_value(pending[-1], option):
            value = pending.pop()
        if value is None and option.requires_value():
            self.faults.append(f"{spelling} needs a value.")
        elif value is not None and option.is_flag():
            self.faults.append(f"{spelling} takes no value.")
        elif option.accepts_value() and not option.is_list() and self.has(option):
            self.faults.append(f"--{option.name} was given twice, and takes one value.")
        self.options.append((option, value))

    def _is_value(self, token: str, option: Option) -> bool:
        return token != "--" and not self._long(token) if option.requires_value() else not token.startswith("-")
