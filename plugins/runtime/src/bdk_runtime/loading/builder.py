"""The `ProjectBuilder` that slots work with."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from attrs import Factory, define, evolve

from bdk.agent import Hosting
from bdk.errors import InvalidError
from bdk.info import Diagnostic, PartInfo
from bdk.project import Part, Project
from bdk.redaction import without_secrets
from bdk.tools import Tool
from bdk_runtime.loading import files
from bdk_runtime.loading.explain import explain
from bdk_runtime.loading.namespace import Namespace

SEPARATOR = "__"


@define(eq=False)
class Builder:
    project: Project
    namespace: Namespace
    depth: int = 0
    """How many agents lie above this one."""
    tool_places: dict[str, str] = Factory(dict)
    mounted_in: Project | None = None
    """For an extension, the agent that it is to join."""
    disabled: Collection[str] = ()
    offered: set[str] = Factory(set)
    """Every name that was added or left out."""

    @property
    def prefix(self) -> str:
        return self.project.name + SEPARATOR if self.mounted_in else ""

    def leaves_out(self, name: str) -> bool:
        self.offered.add(name)
        return name in self.disabled

    def modules(self, folder: Path, *, parts: bool = False) -> Iterator[tuple[Path, ModuleType]]:
        for file in files.entries(folder):
            if file.suffix == ".py":
                if not (parts and self.leaves_out(file.stem)) and (module := self.import_file(file)):
                    yield file, module
            elif not files.is_readme(file):
                remedy = f"Only *.py files directly in {folder.name}/ are. Start its name with _ if that is intended."
                self.warn(f"{file.name} is not loaded.", remedy, file)

    def import_file(self, file: Path) -> ModuleType | None:
        """Any Python file of the project as a module, or `None` after reporting why not."""
        with self.reporting(file):
            return self.namespace.import_file(file)
        return None

    @contextmanager
    def reporting(self, file: Path, doing: str | None = None) -> Iterator[None]:
        """Turn an exception in the block into an error, in `file` unless its traceback says better.

        `doing` names work that is a pack's rather than the author's.
        """
        try:
            yield
        except (Exception, SystemExit) as error:
            message, remedy, file, line = explain(error, self.namespace.root, file)
            if doing and line is None:
                message, remedy = f"{doing} failed: {message}", ""
            self.error(self.namespace.as_written(message), remedy, file, line)

    def read_text(self, file: Path) -> str | None:
        try:
            return files.read_text(file)
        except files.SourceError as error:
            self.error(error.problem, error.remedy, file, error.line)
        except InvalidError as error:
            self.error(error.message, "", file)
        return None

    def add_tool(self, tool: Tool, file: Path, line: int | None = None) -> None:
        if self.leaves_out(tool.name):
            return
        if tool.name in self.project.tools:
            first = self.tool_places.get(tool.name, "another place")
            self.error(f"The tool {tool.name} is already defined in {first}.", "Rename one of them.", file, line)
            return
        self.project.tools[tool.name] = tool
        self.tool_places[tool.name] = self.relative(file) + (f":{line}" if line else "")

    def add_part(
        self, kind: str, name: str, value: object, file: Path, description: str = "", /, **details: Any
    ) -> None:
        if self.leaves_out(name):
            return
        named = self.project.parts.setdefault(kind, {})
        if name in named:
            self.error(f"'{name}' is already among the {kind}, from {named[name].info.file}.", "Rename one.", file)
            return
        info = PartInfo(name=name, description=description, file=self.relative(file), details=details)
        named[name] = Part(info, value)

    def add_hosting(self, needs: Hosting) -> None:
        """Make what a subagent or an extension needs part of the agent's own deployment."""
        own = self.project.agent.hosting
        hosting = Hosting(
            egress_domains=dict.fromkeys(own.egress_domains + needs.egress_domains),
            secret_names=dict.fromkeys(own.secret_names + needs.secret_names),
        )
        self.project.agent = evolve(self.project.agent, hosting=hosting)

    def error(self, message: str, remedy: str, file: Path, line: int | None = None) -> None:
        self._report("error", message, remedy, file, line)

    def warn(self, message: str, remedy: str, file: Path, line: int | None = None) -> None:
        self._report("warning", message, remedy, file, line)

    def relative(self, file: Path) -> str:
        root = self.project.root
        return (file.relative_to(root) if file.is_relative_to(root) else file).as_posix()

    def _report(
        self, severity: Literal["error", "warning"], message: str, remedy: str, file: Path, line: int | None
    ) -> None:
        diagnostic = Diagnostic(severity, without_secrets(message), remedy, self.relative(file), line)
        # A broken shared module fails once for each file that imports it.
        if diagnostic not in self.project.diagnostics:
            self.project.diagnostics.append(diagnostic)
