from attrs import frozen

from bdk.info import Diagnostic
from bdk_projects.commands.base import ProjectCommand
from bdk_projects.inspection import inspect_all


@frozen
class Findings:
    slug: str
    directory: str
    ok: bool
    diagnostics: list[Diagnostic]


@frozen
class Validation:
    ok: bool
    agents: list[Findings]


class Validate(ProjectCommand[Validation]):
    """Load every project and list its errors and warnings. Exits with 1 if there is an error."""

    async def perform(self) -> Validation:
        locations = self.locations()
        agents = [
            Findings(info.slug, str(location.root), not info.errors, info.diagnostics)
            for location, info in zip(locations, await inspect_all(locations), strict=True)
        ]
        return Validation(all(agent.ok for agent in agents), agents)

    def render(self, result: Validation) -> str:
        return "\n".join(line for agent in result.agents for line in [_summary(agent), *_details(agent)])

    def exit_code(self, result: Validation) -> int:
        return 0 if result.ok else 1


def _details(agent: Findings) -> list[str]:
    return [f"  {diagnostic}" for diagnostic in agent.diagnostics]


def _summary(agent: Findings) -> str:
    severities = [diagnostic.severity for diagnostic in agent.diagnostics]
    counts = {severity: severities.count(severity) for severity in sorted(severities)}
    phrases = [f"{count} {severity}{'s' if count > 1 else ''}" for severity, count in counts.items()]
    return f"{agent.slug}: {', '.join(['ok'] * agent.ok + phrases)}"
