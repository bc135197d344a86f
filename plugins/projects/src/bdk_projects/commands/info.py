import re
from collections.abc import Iterator

from attrs import frozen

from bdk.info import PartInfo, ProjectInfo, ToolInfo
from bdk.text import shorten, table
from bdk_projects.commands.base import ProjectCommand
from bdk_projects.inspection import AgentInfo, inspect, inspect_all


@frozen
class Agents:
    agents: list[AgentInfo]


class Info(ProjectCommand[ProjectInfo | Agents]):
    """Show each agent's model, instructions, tools and other parts, and what is wrong with them.

    It succeeds even when it shows errors. In a script, use `bdk validate`.
    """

    async def perform(self) -> ProjectInfo | Agents:
        locations = self.locations()
        return Agents(await inspect_all(locations)) if locations[0].slugged else await inspect(locations[0].root)

    def render(self, result: ProjectInfo | Agents) -> str:
        agents = result.agents if isinstance(result, Agents) else [result]
        return "\n\n".join("\n".join(_lines(agent)) for agent in agents)


def _lines(info: ProjectInfo) -> Iterator[str]:
    yield f"{info.name} (--slug {info.slug})" if isinstance(info, AgentInfo) else info.name
    if info.description:
        yield shorten(info.description)
    yield f"Model: {info.model or 'not named, so chosen when it runs'}"
    yield f"Instructions: {shorten(info.instructions, 70)} ({len(info.instructions):,} characters)"
    parts = {
        "skills": info.skills,
        "extensions": info.extensions,
        "connections": info.connections,
        "subagents": info.subagents,
        "channels": info.channels,
        "schedules": info.schedules,
        "hooks": info.hooks,
        **info.other_parts,
    }
    hosting = {"egress domains": info.hosting.egress_domains, "secret names": info.hosting.secret_names}
    sections: dict[str, list[tuple[str, ...]]] = {
        "tools": [_tool_row(tool) for tool in info.tools],
        **{kind: [_part_row(part) for part in listed] for kind, listed in parts.items()},
        "hosting": [(label, ", ".join(names)) for label, names in hosting.items() if names],
        "diagnostics": [(str(diagnostic),) for diagnostic in info.diagnostics],
    }
    for kind, rows in sections.items():
        title = re.sub(r"\B(?=[A-Z])", " ", kind).capitalize()
        yield f"{title}:\n{table(rows, '  ')}" if rows else f"{title}: none"


def _tool_row(tool: ToolInfo) -> tuple[str, ...]:
    return tool.name, tool.effect + (", needs approval" if tool.needs_approval else ""), shorten(tool.description, 70)


def _part_row(part: PartInfo) -> tuple[str, ...]:
    """Nested details are left to --json."""
    lists = {key: value if isinstance(value, list) else [value] for key, value in part.details.items() if value}
    details = (
        key if values == [True] else f"{key}: {', '.join(map(str, values))}"
        for key, values in lists.items()
        if not isinstance(values[0], dict | list)
    )
    return part.name, "  ".join(filter(None, [shorten(part.description, 70), shorten("; ".join(details))]))
