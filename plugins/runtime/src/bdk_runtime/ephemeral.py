"""The target that runs the agent inside the command's own process."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bdk_runtime.host import open_agent
from bdk_runtime.loading.discovery import choose_project
from bdk_runtime.target import LocalTarget


@asynccontextmanager
async def open_target(values: Mapping[str, Any]) -> AsyncIterator[LocalTarget]:
    directory = Path(values.get("dir") or ".").expanduser()
    state_root = Path(values["state-root"]).expanduser() if values.get("state-root") else None
    slug = values.get("slug")
    async with AsyncExitStack() as stack:
        if values.get("previewing") and not choose_project(directory, slug).state_dir(state_root).exists():
            state_root = Path(stack.enter_context(TemporaryDirectory(prefix="bdk-preview-")))
        host = await stack.enter_async_context(open_agent(directory, slug=slug, state_root=state_root))
        target = host.target()
        try:
            yield target
        finally:
            # Left as they are, these turns would come back to life in the next server.
            stops = [target.stop(log.id, drop_waiting=True) for log in host.logs.all_active() if log.state.has_work]
            await asyncio.gather(*stops, return_exceptions=True)
