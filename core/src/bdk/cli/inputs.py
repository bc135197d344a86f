"""A command's arguments and options, read as typed values. A bad value is a usage error that names the option."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, overload

from bdk.errors import UsageError
from bdk.text import shorten

Choice = TypeVar("Choice", bound=str)


class Inputs:
    values: Mapping[str, Any]
    """Every option by its long name, with defaults, including those that other packs added."""
    given: frozenset[str]
    """The long names of the options on the command line."""
    positionals: Mapping[str, Any]

    def argument(self, name: str) -> Any:
        return self.positionals[name]

    def option(self, name: str) -> Any:
        """A `bool` for a flag, a list for a repeatable option, otherwise the text, the default or `None`."""
        return self.values[name]

    @overload
    def int_option(self, name: str, default: int, *, minimum: int = 1, maximum: int | None = None) -> int: ...
    @overload
    def int_option(self, name: str, *, minimum: int = 1, maximum: int | None = None) -> int | None: ...
    def int_option(
        self, name: str, default: int | None = None, *, minimum: int = 1, maximum: int | None = None
    ) -> int | None:
        """A whole number, positive unless `minimum` says otherwise."""
        if (text := self.option(name)) is None:
            return default
        try:
            number = int(text)
        except ValueError:
            number = minimum - 1
        if number < minimum or (maximum is not None and number > maximum):
            bounds = f"of at least {minimum}" if maximum is None else f"from {minimum} to {maximum}"
            raise UsageError(f"--{name} takes a whole number {bounds}, not '{shorten(str(text), 40)}'.")
        return number

    @overload
    def path_option(self, name: str, default: str | Path) -> Path: ...
    @overload
    def path_option(self, name: str) -> Path | None: ...
    def path_option(self, name: str, default: str | Path | None = None) -> Path | None:
        """An absolute path, with `~` expanded. It need not exist."""
        text = default if self.option(name) is None else self.option(name)
        if text == "":
            raise UsageError(f"--{name} needs a path, and its value is empty.")
        return None if text is None else absolute(text)

    def json_option(self, name: str, default: Any = None) -> Any:
        if (text := self.option(name)) is None:
            return default
        try:
            return json.loads(text, parse_constant=_refuse_constant)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"--{name} is not valid JSON: {error}.") from None

    def choice_option(self, name: str, choices: Sequence[Choice]) -> Choice:
        """One of `choices`, in any letter case. The first is the default."""
        if (text := self.option(name)) is None:
            return choices[0]
        for choice in choices:
            if choice.lower() == text.lower():
                return choice
        raise UsageError(f"--{name} takes {' or '.join(choices)}, not '{shorten(text, 40)}'.")

    def exclusive(self, *names: str) -> None:
        """Refuse a command line that has more than one of these options."""
        if len(clashing := [f"--{name}" for name in names if name in self.given]) > 1:
            raise UsageError(f"{' and '.join(clashing)} cannot be used together.")


def absolute(path: str | Path) -> Path:
    try:
        given = Path(path).expanduser()
        resolved = given.resolve()
    except RuntimeError as error:
        raise UsageError(f"Cannot use the path {path}: {error}") from None
    # A pipe, such as /dev/stdin or a shell's `<(...)`, resolves to a name that cannot be opened.
    return given.absolute() if os.path.exists(given) and not os.path.exists(resolved) else resolved  # noqa: PTH110


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")
