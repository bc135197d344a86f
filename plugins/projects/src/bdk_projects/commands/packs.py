import json
import re
import shlex
from pathlib import Path

from attrs import frozen
from cleo.helpers import argument

from bdk import registry
from bdk.cli.command import Command, Effect
from bdk.cli.commands.plugins import PackInfo, Packs
from bdk.cli.options import flag_option, value_option
from bdk.errors import BdkError, ConflictError, UsageError
from bdk.interpreter import launch_for
from bdk.plugin import CommandSpec
from bdk.processes import capture
from bdk.text import shorten
from bdk.wire import from_json
from bdk_projects import new_pack, scaffold
from bdk_projects.upkeep import packs
from bdk_projects.upkeep.installation import KIT, Installation, Method, installed


@frozen
class NewPack:
    directory: str
    distribution: str
    created: list[str]
    next: list[str]


class New(Command[NewPack]):
    """Write a pack with a command, a router, a channel and their tests."""

    arguments = [argument("name", "Lower-case letters, digits and dashes. It is also the command's name.")]
    options = [value_option("dir", "The folder to write, in place of ./bdk-NAME.")]

    async def perform(self) -> NewPack:
        name, plan = self._plan()
        plan.write()
        steps = [f"cd {shlex.quote(str(plan.directory))}", "bdk plugins install --editable .", f"bdk {name} World"]
        return NewPack(str(plan.directory), f"bdk-{name}", list(plan.missing), steps)

    async def effects(self) -> list[Effect]:
        _, plan = self._plan()
        return plan.effects()

    def render(self, result: NewPack) -> str:
        files, steps = ([f"  {line}" for line in lines] for lines in (result.created, result.next))
        return "\n".join([result.directory, *files, "", "Next:", *steps])

    def _plan(self) -> tuple[str, scaffold.Plan]:
        name = self.argument("name").removeprefix("bdk-")
        if len(name) > 40 or not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name):
            rule = "Use up to 40 lower-case letters, digits and single dashes, starting with a letter."
            raise UsageError(f"'{shorten(name, 50)}' cannot name a pack. {rule}")
        commands = {command.split()[0] for command in registry.installed().declared(CommandSpec)}
        if f"bdk-{name}" in packs.RESERVED or name in commands:
            raise ConflictError(f"bdk already has a pack or a command called {name}. Choose another name.")
        plan = scaffold.plan(self.path_option("dir", f"bdk-{name}"), new_pack.files(name))
        if plan.present:
            raise ConflictError(f"{plan.directory / plan.present[0]} exists. Choose another folder with --dir.")
        return name, plan


@frozen
class Installed:
    ok: bool
    """False if a new pack fails to load, or two packs now claim one name."""
    method: Method
    distributions: list[str]
    """Added or replaced, dependencies too."""
    packs: list[PackInfo]
    clashes: list[str]


class Install(Command[Installed]):
    """Install packs beside this bdk, with uv, pipx or pip. A pack's code runs with all your rights."""

    arguments = [argument("pack", "A path such as ./my-pack, a git+ URL, or a package's name.", multiple=True)]
    options = [flag_option("editable", "Run a folder's code from where it is, so that edits count at once.")]

    async def perform(self) -> Installed:
        installation, requirements = self._plan()
        self.console.note("Installing…")
        changed = await packs.install(installation, requirements, editable=self.option("editable"))
        found = await _packs_now()
        names = {each.name for name, each in installed().items() if name in changed}
        new = [pack for pack in found.packs if pack.distribution in names]
        if changed and not new:
            self.console.warn(f"Installed {', '.join(changed)}, which has no entry point in the group bdk.")
        ok = not (found.clashes or any(pack.error for pack in new))
        return Installed(ok, installation.method, changed, new, found.clashes)

    async def effects(self) -> list[Effect]:
        installation, requirements = self._plan()
        return [
            Effect(f"Run {shlex.join(installation.install_command(requirements, editable=self.option('editable')))}")
        ]

    def render(self, result: Installed) -> str:
        lines = [
            f"Installed the pack {pack.name}" + (f", which fails to load: {pack.error}" if pack.error else ".")
            for pack in result.packs
        ]
        return "\n".join([*lines, *result.clashes]) or "No pack was added or changed."

    def exit_code(self, result: Installed) -> int:
        return 0 if result.ok else 1

    def _plan(self) -> tuple[Installation, list[str]]:
        installation = Installation.detect()
        requirements = packs.requirements_for(self.argument("pack"), installation, editable=self.option("editable"))
        if self.option("editable") and not all(
            Path(each).is_absolute() and Path(each).is_dir() for each in requirements
        ):
            raise UsageError("--editable takes only folders, such as ./my-pack.")
        return installation, requirements


@frozen
class Uninstalled:
    method: Method
    distributions: list[str]


class Uninstall(Command[Uninstalled]):
    """Remove packs from this bdk. The libraries that they brought stay."""

    arguments = [argument("pack", "A pack or a distribution, as bdk plugins lists them.", multiple=True)]

    async def perform(self) -> Uninstalled:
        installation, names = Installation.detect(), packs.removable(self.argument("pack"))
        if KIT in installed() and (bundled := [name for name in names if name in packs.BUNDLED]):
            self.console.note(f"An update of bdk will bring back {', '.join(bundled)}.")
        await packs.uninstall(installation, names)
        return Uninstalled(installation.method, names)

    async def effects(self) -> list[Effect]:
        command = Installation.detect().uninstall_command(packs.removable(self.argument("pack")))
        return [Effect(f"Run {shlex.join(command)}")]

    def render(self, result: Uninstalled) -> str:
        return f"Removed {', '.join(result.distributions)}."


async def _packs_now() -> Packs:
    """As a new process sees them."""
    launch = launch_for(None, "plugins", "--json")
    _, output, errors = await capture(launch.argv, env=launch.env)
    if not output:
        raise BdkError(f"The install ended, but bdk no longer starts: {shorten(errors, 300, keep_end=True)}")
    return from_json(json.loads(output), Packs)
