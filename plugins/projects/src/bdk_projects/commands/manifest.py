import json
from typing import Any

from attrs import frozen

from bdk.agent import Hosting
from bdk.info import PartInfo
from bdk.wire import to_json
from bdk_projects.commands.base import ProjectCommand
from bdk_projects.inspection import inspect
from bdk_runtime.loading.discovery import choose_project
from bdk_runtime.loading.loader import require_valid


@frozen
class Manifest:
    name: str
    model: str | None
    channels: list[dict[str, Any]]
    schedules: list[dict[str, Any]]
    hosting: Hosting


class PrintManifest(ProjectCommand[Manifest]):
    """Validate one project and print what a deployment of it needs: indented JSON, or one line with --json."""

    @property
    def wants_json(self) -> bool:
        """`render` writes both forms."""
        return False

    async def perform(self) -> Manifest:
        info = await inspect(choose_project(self.directory, self.option("slug")).root)
        require_valid(info)
        for warning in info.diagnostics:
            self.console.note(str(warning))
        return Manifest(info.name, info.model, _entries(info.channels), _entries(info.schedules), info.hosting)

    def render(self, result: Manifest) -> str:
        if self.option("json"):
            return json.dumps(to_json(result), ensure_ascii=False, separators=(",", ":"))
        return json.dumps(to_json(result), ensure_ascii=False, indent=2)


def _entries(parts: list[PartInfo]) -> list[dict[str, Any]]:
    return [{"name": part.name, **part.details} for part in parts]
