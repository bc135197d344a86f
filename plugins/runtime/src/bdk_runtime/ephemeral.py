"""The target that runs the agent inside the command's own process."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from bdk_runtime.host import open_agent
from bdk_runtime.target import LocalTarget


@asynccontextmanager
async def open_target(values: Mapping[str, Any]) -> AsyncIterator[LocalTarget]:
    directory = Path(values.get("dir") or ".").expanduser()
    state_root = Path(values["state-root"]).expanduser() if values.get("state-root") else None
    async with open_agent(directory, slug=values.get("slug"), state_root=state_root) as host:
        target = host.target()
        try:
            yield target
        finally:
            # Left as they are, these turns would come back to life in the next server.
            stops = [target.stop(log.id, drop_waiting=True) for log in host.logs.all_active() if log.state.has_work]
            await asyncio.gather(*stops, return_exceptions=True)
