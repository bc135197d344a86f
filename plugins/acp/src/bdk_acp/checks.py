"""Finds a coding agent that could not be started."""

import os
from collections.abc import Iterator

from bdk.errors import InvalidError, NotFoundError
from bdk.info import Diagnostic
from bdk.project import Project
from bdk_acp.children import locate
from bdk_acp.engine.launch import read_launch


def check(project: Project) -> Iterator[Diagnostic]:
    agent = project.agent
    if agent.model and agent.model.startswith("acp/"):
        file = os.path.relpath(project.folder / "agent.py", project.root)
        try:
            locate(read_launch(agent.model, agent.model_options).command[0])
        except InvalidError as error:
            yield Diagnostic(severity="error", message=error.message, file=file)
        except NotFoundError as error:  # The agent may be meant for another machine.
            yield Diagnostic(severity="warning", message=error.message, file=file)
    for subagent in project.values("subagents").values():
        yield from check(subagent)
