"""How this bdk was installed, and so which program may change it."""

import json
import os
import re
import shutil
import sys
from collections.abc import Sequence
from importlib.metadata import Distribution, distributions
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from attrs import frozen
from packaging.utils import canonicalize_name

from bdk.errors import UnsupportedError
from bdk_projects.processes import output_of
from bdk_projects.upkeep import receipt
from bdk_projects.upkeep.sources import Source

Method = Literal["uv-tool", "pipx", "pip", "checkout"]

CORE, KIT = "bdk-core", "bdk-kit"


def installed() -> dict[str, Distribution]:
    """By normalised name, read afresh. Of two with one name, the one that Python would import."""
    return {canonicalize_name(each.name): each for each in reversed(list(distributions())) if each.name}


@frozen
class Installation:
    method: Method
    prefix: Path
    source: Source | None
    """The root of bdk's repository, or the archive that it came from."""

    @classmethod
    def detect(cls) -> "Installation":
        prefix, present = Path(sys.prefix), installed()
        if KIT in present:
            source = Source.of(present[KIT])
        else:
            core = Source.of(present[CORE])
            source = core.parent() if core else None
        if (prefix / receipt.NAME).is_file():
            return cls("uv-tool", prefix, source)
        if (prefix / "pipx_metadata.json").is_file():
            return cls("pipx", prefix, source)
        return cls("checkout" if source and source.kind == "editable" else "pip", prefix, source)

    def install_command(self, requirements: Sequence[str], *, editable: bool) -> list[str]:
        flag = ["--editable"] if editable else []
        if self.method == "pipx":
            return ["pipx", "inject", "--force", *flag, self.prefix.name, *map(_spelled, requirements)]
        return [*self._install(requirements), *(word for each in requirements for word in [*flag, _spelled(each)])]

    def uninstall_command(self, names: Sequence[str]) -> list[str]:
        if self.method == "pipx":
            metadata = json.loads((self.prefix / "pipx_metadata.json").read_bytes())
            if set(names) <= set(map(canonicalize_name, metadata.get("injected_packages") or ())):
                return ["pipx", "uninject", "--leave-deps", self.prefix.name, *names]
        command = self._pip("uninstall")
        return [*command, *["--yes"] * (command[0] != "uv"), *names]

    def update_command(self) -> list[str] | None:
        """`None` unless the source can be fetched again. Every name in it is tied to that source."""
        if not self.source or self.source.kind not in ("git", "directory"):
            return None
        # The version does not change with every commit, so an upgrade alone would do nothing.
        if self.method == "uv-tool":
            return ["uv", "tool", "upgrade", "--reinstall", self.prefix.name]
        requirements = self._own_requirements(self.source)
        return [*self._install(requirements), "--force-reinstall", *map(_spelled, requirements)]

    async def run(self, command: Sequence[str], *, constraints: Path | None = None) -> None:
        env = dict(os.environ)
        # The folders that the installer chose then, which its settings may no longer name.
        if self.method == "uv-tool":
            env |= {"UV_TOOL_DIR": str(self.prefix.parent), **receipt.bin_setting(self.prefix)}
        elif self.method == "pipx":
            env["PIPX_HOME"] = str(self.prefix.parents[1])
        if constraints and command[0] == "uv":
            command = [*command, "--constraint", str(constraints)]
        elif constraints:
            # pipx would remember an option, and pass it again when the file is gone.
            for name, value in (("PIP_CONSTRAINT", constraints.as_uri()), ("UV_CONSTRAINT", str(constraints))):
                env[name] = f"{env.get(name, '')} {value}".strip()
        # Not in the user's folder, whose project may name another package index.
        await output_of(command, cwd=self.prefix, env=env)

    def _own_requirements(self, root: Source) -> list[str]:
        present = installed()
        if KIT in present:
            return [root.requirement(KIT)]
        members = {name: "core" if name == CORE else f"plugins/{name.removeprefix('bdk-')}" for name in present}
        sources = {name: root.member(folder) for name, folder in members.items() if name.startswith("bdk-")}
        found = {name: Source.of(present[name]) for name in sources}
        return [each.requirement(name) for name, each in sources.items() if _same_place(found[name], each)]

    def _install(self, requirements: Sequence[str]) -> list[str]:
        command = self._pip("install")
        # For a member of bdk's workspace, uv would swap the installed core for an editable or a pinned one.
        own = any(each.startswith("bdk-") and " @ " in each for each in requirements)
        return [*command, "--no-sources"] if own and command[0] == "uv" else command

    def _pip(self, verb: str) -> list[str]:
        if self.method == "pipx":
            return ["pipx", "runpip", self.prefix.name, verb]
        by_uv = (installed()[CORE].read_text("INSTALLER") or "").strip() == "uv"
        has_pip = find_spec("pip") is not None
        if shutil.which("uv") and (by_uv or not has_pip):
            return ["uv", "pip", verb, "--python", sys.executable]
        if has_pip:
            return [sys.executable, "-m", "pip", verb]
        raise UnsupportedError(f"{self.prefix} has no pip, and uv is not on your PATH. Put uv there.")


def _spelled(requirement: str) -> str:
    """Older pips refuse a name before a git URL that has no host."""
    return re.sub(r"^[\w.-]+ @ (?=git\+file:)", "", requirement)


def _same_place(found: Source | None, expected: Source) -> bool:
    if found is None or found.kind != expected.kind:
        return False
    if found.kind == "git":
        return (found.url, found.subdirectory) == (expected.url, expected.subdirectory)
    return found.path == expected.path
