"""A loaded agent folder, and what a slot uses to add to one."""

from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

from attrs import Factory, define, frozen

from bdk.agent import Agent
from bdk.info import Diagnostic, PartInfo, ProjectInfo, ToolInfo, errors_among
from bdk.tools import Tool, Toolset

_LISTED_KINDS = ("skills", "extensions", "connections", "subagents", "channels", "schedules", "hooks")


@frozen
class Part:
    """Something that a slot loaded. A subagent's `value` is its `Project`; a hook's is its function."""

    info: PartInfo
    value: Any


@define(kw_only=True, eq=False)
class Project:
    name: str
    root: Path
    folder: Path
    """`bot/`, or a subagent's own folder."""
    agent: Agent = Factory(Agent)
    instructions: str = ""
    """The whole system prompt, with what slots added."""
    tools: dict[str, Tool] = Factory(dict)
    toolsets: list[Toolset] = Factory(list)
    parts: dict[str, dict[str, Part]] = Factory(dict)
    """By kind, such as `"skills"`, then by name."""
    diagnostics: list[Diagnostic] = Factory(list)

    @property
    def errors(self) -> list[Diagnostic]:
        return errors_among(self.diagnostics)

    def values(self, kind: str) -> dict[str, Any]:
        return {name: part.value for name, part in self.parts.get(kind, {}).items()}

    def family(self) -> Iterator["Project"]:
        """This project, then its subagents at every depth."""
        yield self
        for subagent in self.values("subagents").values():
            yield from subagent.family()

    def info(self) -> ProjectInfo:
        parts = {kind: [part.info for part in named.values()] for kind, named in self.parts.items()}
        listed = {kind: parts.pop(kind, []) for kind in _LISTED_KINDS}
        return ProjectInfo(
            name=self.name,
            description=self.agent.description,
            model=self.agent.model,
            instructions=self.instructions,
            tools=[ToolInfo.of(tool) for tool in self.tools.values()],
            other_parts=parts,
            hosting=self.agent.hosting,
            diagnostics=self.diagnostics,
            **listed,
        )


class ProjectBuilder(Protocol):
    """What a slot's loader works with. Whatever goes wrong becomes a diagnostic with its file and line."""

    @property
    def project(self) -> Project: ...

    @property
    def prefix(self) -> str:
        """In an extension, what the agent puts before the names that are added here, such as `ci__`."""

    def leaves_out(self, name: str) -> bool:
        """Whether an extension's mount has disabled this name. Adding such a tool or part does nothing."""

    def modules(self, folder: Path, *, parts: bool = False) -> Iterator[tuple[Path, ModuleType]]:
        """Import the folder's Python files in name order, leaving out `_private` ones and those that fail.

        Whatever else is in the folder gets a warning. With `parts`, each file is one part with the file's name, so a
        disabled one is not imported.
        """

    def read_text(self, file: Path) -> str | None:
        """The file without a BOM and with plain newlines, or `None` if it cannot be read."""

    def add_tool(self, tool: Tool, file: Path, line: int | None = None) -> None: ...

    def add_part(
        self, kind: str, name: str, value: object, file: Path, description: str = "", /, **details: Any
    ) -> None:
        """`details` are JSON for `bdk info`, and must hold no secret."""

    def error(self, message: str, remedy: str, file: Path, line: int | None = None) -> None: ...

    def warn(self, message: str, remedy: str, file: Path, line: int | None = None) -> None: ...
