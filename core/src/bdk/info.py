"""What `bdk info` and the discovery routes say about an agent."""

from typing import Any, Literal

from attrs import Factory, frozen

from bdk.agent import Hosting
from bdk.tools import Effect, Tool


@frozen
class Diagnostic:
    severity: Literal["error", "warning"]
    message: str
    remedy: str = ""
    file: str | None = None
    """Relative to the project."""
    line: int | None = None

    @property
    def place(self) -> str:
        return "".join(f"{part}:" for part in (self.file, self.line) if part)

    def __str__(self) -> str:
        return f"{self.place} {self.severity}: {self.message} {self.remedy}".strip()


@frozen(kw_only=True)
class ToolInfo:
    name: str
    description: str
    input_schema: dict[str, Any]
    effect: Effect
    needs_approval: bool
    source: str

    @classmethod
    def of(cls, tool: Tool) -> "ToolInfo":
        return cls(
            name=tool.name,
            description=tool.description,
            input_schema=tool.parameters,
            effect=tool.effect,
            needs_approval=tool.needs_approval,
            source=tool.source,
        )


@frozen(kw_only=True)
class PartInfo:
    name: str
    description: str = ""
    file: str | None = None
    details: dict[str, Any] = Factory(dict)


@frozen(kw_only=True)
class SkillContent:
    ok: bool = True
    name: str
    description: str
    content: str
    files: list[str] = Factory(list)


@frozen(kw_only=True)
class ProjectInfo:
    name: str
    description: str
    model: str | None
    instructions: str
    tools: list[ToolInfo]
    skills: list[PartInfo]
    extensions: list[PartInfo]
    connections: list[PartInfo]
    subagents: list[PartInfo]
    channels: list[PartInfo]
    schedules: list[PartInfo]
    hooks: list[PartInfo]
    other_parts: dict[str, list[PartInfo]]
    """Parts of further kinds, such as those of a third party's slot."""
    hosting: Hosting
    diagnostics: list[Diagnostic]

    @property
    def errors(self) -> list[Diagnostic]:
        return errors_among(self.diagnostics)


def errors_among(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    return [diagnostic for diagnostic in diagnostics if diagnostic.severity == "error"]
