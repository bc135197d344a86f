"""The base of every command.

    @frozen
    class Greeting:
        full_text: str

    class Greet(Command[Greeting]):
        '''Shown by `bdk greet --help`.'''

        arguments = [argument("name", "Whom to greet.")]
        options = [value_option("times", "How often.")]

        async def perform(self) -> Greeting:
            return Greeting(f"Hello, {self.argument('name')}! " * self.int_option("times", 1))

        def render(self, result: Greeting) -> str:
            return result.full_text

Declare it with `CommandSpec("greet", "Greet someone.", "my_pack.greet:Greet")`. The shell adds `--json`, `--output`,
`--describe` and the rest of `bdk.cli.options.GLOBAL`. To fail, raise a `bdk.errors.BdkError`.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from cleo.commands.base_command import BaseCommand
from cleo.io.inputs.argument import Argument
from cleo.io.inputs.option import Option

from bdk.cli.console import Console
from bdk.cli.effects import Effect, Tier
from bdk.cli.inputs import Inputs
from bdk.cli.options import TEXT
from bdk.cli.signals import Signals
from bdk.errors import BdkError, UsageError

__all__ = ["Command", "Effect"]

Result = TypeVar("Result")
Item = TypeVar("Item")


class Command(Inputs, BaseCommand, ABC, Generic[Result]):
    """`Result` is an attrs class, a list of them for a bare array, a union of those, or `None`.

    `--describe` derives its schema from the return annotation of `perform`.

    `bdk.cli.inputs.Inputs` has the readers of arguments and options, and `bdk.cli.console.Console` the writers.
    """

    arguments: ClassVar[list[Argument]] = []
    options: ClassVar[list[Option]] = []

    json_by_default: ClassVar[bool] = False
    """Print JSON unless `--text` is given, which the shell then adds."""
    streams: ClassVar[str | None] = None
    """If the command writes to stdout as it goes, a sentence on what it writes, for `--describe`."""
    emits: ClassVar[Any] = None
    """The type of the items that it passes to `emit`, from which `--describe` derives their schema."""
    forwards_options: ClassVar[bool] = False
    """After the first argument, take options that the command does not have as further arguments."""
    default_limit: ClassVar[int | None] = 100
    preview_tier: ClassVar[Tier] = "predicted"
    """`preconditions-checked` if `effects` reads the present state and makes the checks that `perform` makes."""

    console: Console
    signals: Signals
    meta: dict[str, Any]
    """JSON to add to the envelope's `meta`."""

    @abstractmethod
    async def perform(self) -> Result:
        """Do the work. Ctrl-C cancels it. A result of `None` prints nothing."""

    def render(self, result: Result) -> str:
        """The result for people, without a final newline."""
        from bdk.cli.output import encode

        return encode(result, "yaml").rstrip("\n")

    def exit_code(self, result: Result) -> int:
        return 0

    async def effects(self) -> list[Effect]:
        """Define this if the command changes anything. `--dry-run` calls it in place of `perform`."""
        raise NotImplementedError

    def project_dir(self) -> Path | None:
        """The project that the command will load. If it has a `.venv`, the shell starts again inside that."""
        return None

    def new_loop(self) -> asyncio.AbstractEventLoop:
        """The event loop to run on. A server may return `uvloop.new_event_loop()`."""
        return asyncio.new_event_loop()

    def declared_options(self) -> list[Option]:
        """The command's options, without the global ones. Of two with one name, the first counts."""
        return [*self.options, TEXT] if self.json_by_default else list(self.options)

    def missing_option_hint(self, name: str) -> str | None:
        """Which pack to install for an option that the command does not have."""
        return None

    def extra_argument_hint(self, word: str) -> str | None:
        """What was probably meant by an argument that the command does not take."""
        return None

    @property
    def wants_json(self) -> bool:
        """Whether the result prints as JSON. `--text` wins over `--json`."""
        return self.console.reserved or (
            self.values.get("text") is not True and (self.json_by_default or self.values["json"])
        )

    def emit(self, item: object, text: str) -> None:
        """Stream one item: as a line of NDJSON under `--json`, otherwise as `text`."""
        if self.wants_json:
            from bdk.wire import to_json

            self.console.json_line(to_json(item))
        else:
            self.console.line(text)

    @property
    def limit(self) -> int | None:
        """How many items to list, or `None` for all. Needs `bdk.cli.options.LISTING`."""
        self.exclusive("limit", "all")
        return None if self.option("all") else self.int_option("limit") or self.default_limit

    def listed(self, items: Sequence[Item], *, more: bool = False) -> list[Item]:
        """Cut `items` to `limit`, and tell the user if any are left out. `more` says that the source has more."""
        shown = list(items[: self.limit])
        self.meta["limitReached"] = more or len(shown) < len(items)
        if self.meta["limitReached"]:
            self.console.note(f"Showing the first {len(shown)}. Raise --limit, or pass --all.")
        return shown

    async def ask(self, question: str, *, default: str | None = None, flag: str = "", secret: bool = False) -> str:
        """A line from the user. With nobody to ask: `default`, or a usage error that points to the option `flag`."""
        if not self.console.interactive:
            if default is not None:
                return default
            remedy = f"Pass --{flag}." if flag else "Run it in a terminal, without --non-interactive."
            raise UsageError(f'Cannot ask "{question}" here. {remedy}', code="not_interactive")
        from bdk.cli.prompts import read_answer

        return await read_answer(f"{question} [{default}] " if default else f"{question} ", secret) or default or ""

    async def confirm(self, question: str, *, default: bool = False) -> bool:
        """Yes or no. With nobody to ask, `default`."""
        while True:
            answer = (await self.ask(f"{question} [{'Y/n' if default else 'y/N'}]", default="")).lower()
            if answer in ("", "y", "yes", "n", "no"):
                return answer.startswith("y") if answer else default

    async def require_confirmation(self, question: str) -> None:
        """Fail unless the user agrees or passed `--yes`. Needs `bdk.cli.options.YES`."""
        if self.option("yes"):
            return
        if not self.console.interactive:
            raise UsageError(f'Cannot ask "{question}" here. Pass --yes to agree.', code="not_interactive")
        if not await self.confirm(question):
            raise DeclinedError("Nothing was changed.")

    async def until_stopped(self) -> None:
        """Wait for Ctrl-C or SIGTERM, so as to shut down in order. Only a second one cancels `perform`."""
        await self.signals.wait()


class DeclinedError(BdkError):
    kind = "cancelled"
    default_code = "declined"
