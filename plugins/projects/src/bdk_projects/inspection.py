"""Loads projects to look at them, each with its own dependencies and variables."""

import asyncio
import json
import os
from collections.abc import Sequence
from pathlib import Path

from attrs import asdict, frozen

from bdk.errors import BdkError
from bdk.info import Diagnostic, ProjectInfo
from bdk.interpreter import Launch, project_launch
from bdk.processes import capture
from bdk.project import Project
from bdk.text import shorten
from bdk.wire import from_json
from bdk_runtime.loading.discovery import Location
from bdk_runtime.loading.dotenv import project_env
from bdk_runtime.loading.loader import load_project, run_checks


@frozen(kw_only=True)
class AgentInfo(ProjectInfo):
    slug: str


async def inspect_all(locations: Sequence[Location]) -> list[AgentInfo]:
    processes = asyncio.Semaphore(os.cpu_count() or 1)

    async def one(location: Location) -> AgentInfo:
        async with processes:
            return AgentInfo(slug=location.slug, **asdict(await inspect(location.root), recurse=False))

    return await asyncio.gather(*map(one, locations))


async def inspect(root: Path) -> ProjectInfo:
    """The project with every pack's findings. Whatever keeps it from loading is among its diagnostics."""
    try:
        if launch := project_launch(root, "info", "--json", "--dir", str(root)):
            return await _inspect_in(launch)
        with project_env(root):
            project = load_project(root)
            run_checks(project)
    except BdkError as error:
        project = Project(name=root.name, root=root, folder=root, diagnostics=[Diagnostic("error", error.message)])
    return project.info()


async def _inspect_in(launch: Launch) -> ProjectInfo:
    status, output, errors = await capture(launch.argv, env=launch.env)
    if status or not output:
        reason = shorten(errors, 300, keep_end=True)
        raise BdkError(f"Loading the project in its own .venv ended with exit status {status}. {reason}".strip())
    return from_json(json.loads(output), ProjectInfo)
