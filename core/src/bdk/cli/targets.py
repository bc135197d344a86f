"""The base of commands that talk to an agent, wherever it runs.

    class Tools(TargetCommand[list[ToolInfo]]):
        async def perform(self) -> list[ToolInfo]:
            async with self.target() as target:
                return await target.tools()

It has the options of every installed target, so a later pack's target needs no code in the command.
"""

from contextlib import AbstractAsyncContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from cleo.io.inputs.option import Option

from bdk import registry
from bdk.bundled import install_hint
from bdk.cli.command import Command, Result
from bdk.cli.options import DRY_RUN
from bdk.errors import UnsupportedError, UsageError
from bdk.interpreter import project_folder
from bdk.plugin import TargetSpec

if TYPE_CHECKING:
    from bdk.target import Target


class TargetCommand(Command[Result]):
    default_target: ClassVar[str] = "ephemeral"
    """The target when no flag picks one: `"ephemeral"` or `"url"`."""
    refused_targets: ClassVar[tuple[str, ...]] = ()
    """Names of targets that the command cannot use. It does not get their options."""
    stateless: ClassVar[bool] = False
    """Whether it stores nothing, so that a target need not set up any state for it."""

    def target(self) -> AbstractAsyncContextManager["Target"]:
        """Open the chosen target, with `async with`."""
        previewing = self.stateless or (self.definition.option("dry-run") is DRY_RUN and self.values["dry-run"])
        values = {**self.values, "previewing": previewing}
        opened: AbstractAsyncContextManager[Target] = registry.load(self.target_spec.load)(values)
        return opened

    @property
    def target_name(self) -> str:
        """The chosen target, such as `"ephemeral"` or `"url"`. Its pack may be missing."""
        claims = registry.installed().declared(TargetSpec).claims
        flags = {flag: name for name in self._target_options if (flag := claims[name][0][1].flag)}
        self.exclusive(*flags)
        name = next((name for flag, name in flags.items() if flag in self.given), self.default_target)
        if name in self.refused_targets:
            remedy = f"Pass --{' or --'.join(flags)}." if flags else install_hint("target", "url")
            raise UsageError(f"bdk {self.name} needs a running agent. {remedy}")
        return name

    @cached_property
    def target_spec(self) -> TargetSpec:
        name = self.target_name
        if name not in self._target_options:
            hint = install_hint("target", name) or "Install its pack."
            raise UnsupportedError(f"bdk {self.name} needs the {name} target. {hint}", code="missing_pack")
        used = {option.name for option in (*self.options, *self._target_options[name])} | {"json"}
        offered = {option.name for options in self._target_options.values() for option in options}
        for flag in sorted(self.given & offered - used):
            self.console.warn(f"--{flag} has no effect on the {name} target.")
        return registry.installed().declared(TargetSpec)[name]

    def project_dir(self) -> Path | None:
        if "dir" not in self.values or self.target_name != "ephemeral":
            return None
        return project_folder(self.path_option("dir", "."), self.values.get("slug"))

    def declared_options(self) -> list[Option]:
        return super().declared_options() + [each for options in self._target_options.values() for each in options]

    def missing_option_hint(self, name: str) -> str | None:
        return None if name in (*self.refused_targets, "ephemeral") else install_hint("target", name)

    @cached_property
    def _target_options(self) -> dict[str, list[Option]]:
        found = {}
        for name, ((_, spec), *_) in registry.installed().declared(TargetSpec).claims.items():
            if name in self.refused_targets or (spec.flag is None and name != self.default_target):
                continue
            try:
                found[name] = list(registry.load(spec.options))
            except UnsupportedError as error:
                self.console.warn(error.message)
        return found
