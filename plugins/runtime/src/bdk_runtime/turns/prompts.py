"""The instructions and tools that a model is sent, stored once so that a trace can show them."""

from datetime import datetime
from typing import Any

from bdk.clock import derived_id, timestamp
from bdk.project import Project
from bdk.store import Put, Store
from bdk.tools import Tool
from bdk_runtime.sessions.history import as_text
from bdk_runtime.turns.output import output_instructions

NAMESPACE = "prompts"
MAX_REMEMBERED = 256


class Prompts:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[tuple[Any, ...], tuple[str, str]] = {}

    async def of(self, project: Project, tools: dict[str, Tool], as_of: datetime | None) -> tuple[str, str]:
        """The whole instructions, and the prompt's id."""
        key = (
            project,
            as_of,
            None if tools is project.tools else tuple((t.name, t.description) for t in tools.values()),
        )
        if key not in self._known:
            if len(self._known) >= MAX_REMEMBERED:
                self._known.clear()
            instructions = _instructions(project, as_of)
            listed = [
                {"name": t.name, "description": t.description, "inputSchema": t.parameters} for t in tools.values()
            ]
            prompt = {"instructions": instructions, "tools": listed}
            prompt_id = derived_id("prompt", as_text(prompt))
            if not await self._store.get(NAMESPACE, prompt_id):
                await self._store.write(Put(NAMESPACE, prompt_id, prompt))
            self._known[key] = instructions, prompt_id
        return self._known[key]


def _instructions(project: Project, as_of: datetime | None) -> str:
    parts = [project.instructions]
    if project.agent.output is not None:
        parts.append(output_instructions(project.agent.output))
    if as_of:
        parts.append(f"The current time is {timestamp(as_of)}.")
    return "\n\n".join(parts)
