import asyncio
import logging
import os
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from attrs import frozen
from cleo.helpers import argument, option

from bdk.cli.command import Command, Effect
from bdk.cli.options import DIR, LISTING, YES, flag_option, value_option
from bdk.cli.targets import TargetCommand
from bdk.errors import ConflictError, NotFoundError

EXTRA = [value_option("extra", "From another pack.")]
NEAR = [DIR, value_option("shoes", "")]
MOON = [flag_option("moon", ""), value_option("fuel", "")]
MARS = [value_option("mars", "")]


@frozen
class Echoed:
    all_words: list[str]
    message: list[str]
    extra: str | None


class Echo(Command[Echoed]):
    """Braces {stay} as they <b>are</b>."""

    arguments = [argument("words", "Any {words}.", optional=True, multiple=True)]
    options = [
        option("message", "m", "Text.", flag=False, multiple=True),
        value_option("token", "Once."),
        flag_option("noisy", "Print as a tool might."),
    ]

    async def perform(self) -> Echoed:
        if self.option("noisy"):
            print("stray print")
            subprocess.run([sys.executable, "-S", "-c", "print('stray child')"], check=True)
            self.console.note("a note")
            self.console.warn("a warning")
            logging.getLogger("bdk.sample").debug("a detail")
            logging.getLogger("library").debug("a library's secret")
        return Echoed(self.argument("words"), self.option("message"), self.values.get("extra"))

    def render(self, result):
        return "\n".join(result.all_words + result.message)


class Status(Command[str]):
    arguments = [argument("id")]

    async def perform(self) -> str:
        return f"status of {self.argument('id')}"

    def render(self, result):
        return result

    def exit_code(self, result):
        return 3


class Touch(Command[None]):
    arguments = [argument("files", multiple=True)]
    options = [YES]

    async def effects(self):
        if "locked" in self.argument("files"):
            raise ConflictError("It is locked.")
        return [self._effect(Path(name)) for name in self.argument("files")]

    def _effect(self, file):
        if not file.parent.is_dir():
            return Effect(f"Create {file}", "would-fail", "No such folder.")
        return Effect(f"Create {file}", "no-op" if file.exists() else "would-apply")

    async def perform(self) -> None:
        await self.require_confirmation("Create them?")
        for name in self.argument("files"):
            Path(name).touch()


class Numbers(Command[list[int]]):
    options = LISTING
    json_by_default = True
    default_limit = 3

    async def perform(self) -> list[int]:
        return self.listed(range(5))

    def render(self, result):
        return " ".join(map(str, result))


@frozen
class Tree:
    sub_trees: "list[Tree]"


class Shape(Command[Tree | Echoed]):
    async def perform(self) -> Tree | Echoed:
        return Tree([Tree([])])


@frozen
class Count:
    n: int


class Flood(Command[None]):
    streams = "It prints a line for each number."
    emits = Count

    async def perform(self) -> None:
        for number in range(200_000):
            self.emit(Count(number), f"line {number}")


class Wait(Command[None]):
    arguments = [argument("how")]

    async def perform(self) -> None:
        asyncio.get_running_loop().call_soon(self.console.line, "ready")
        try:
            if self.argument("how") == "serve":
                await self.until_stopped()
            elif self.argument("how") == "block":
                self.console.line("ready")
                time.sleep(100)
            else:
                await asyncio.sleep(100)
        finally:
            await asyncio.sleep(0)
            self.console.note("cleaned up")


class Raise(Command[None]):
    arguments = [argument("what")]

    async def perform(self) -> None:
        raise {
            "expected": NotFoundError("No <b>thing</b>\x1b[2J."),
            "group": ExceptionGroup("tasks", [NotFoundError("No thing.")]),
            "bug": KeyError("oops"),
            "pipe": BrokenPipeError(32, "Broken pipe"),
        }[self.argument("what")]


class Quiz(Command[list[Any]]):
    json_by_default = True

    async def perform(self) -> list[Any]:
        name = await self.ask("Name?", flag="name")
        return [name, await self.ask("Password?", secret=True), await self.confirm("Sure?")]


class Own(Command[dict[str, Any]]):
    options = [flag_option("verbose", ""), flag_option("dry-run", ""), value_option("output", "")]
    json_by_default = True

    async def perform(self) -> dict[str, Any]:
        return {each.name: self.option(each.name) for each in self.options}


@asynccontextmanager
async def open_target(values):
    yield values.get("fuel")


class Reach(TargetCommand[list[Any]]):
    default_target = "near"
    json_by_default = True

    async def perform(self) -> list[Any]:
        async with self.target() as target:
            return [self.target_name, target]


class ReachFar(Reach):
    refused_targets = ("near",)


class WhereAmI(Command[dict[str, Any]]):
    options = [DIR]
    json_by_default = True

    def project_dir(self):
        return self.path_option("dir")

    async def perform(self) -> dict[str, Any]:
        import yaml

        from bdk.interpreter import launch_for

        return {
            "prefix": sys.prefix,
            "yaml": yaml.__file__,
            "path": os.environ["PATH"].split(os.pathsep)[0],
            "home": launch_for(None).argv[0],
        }
