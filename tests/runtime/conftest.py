from contextlib import AsyncExitStack

import pytest

from bdk.testing import ScriptedModel, write_project
from bdk_runtime.host import open_agent
from tests.runtime.agents import TOOLS, Running


@pytest.fixture
async def start(tmp_path):
    """Starts the agent in this process. Starting it again gives a second holder of the same state."""
    async with AsyncExitStack() as stack:

        async def start(script=(), files=None, **settings):
            arguments = ", ".join(f"{name}={value!r}" for name, value in settings.items())
            defaults = {
                "bot/instructions.md": "Be brief.",
                "bot/agent.py": f"from bdk import Agent\nagent = Agent({arguments})\n",
                "bot/tools/kit.py": TOOLS,
            }
            write_project(tmp_path, defaults | (files or {}))
            model, own = ScriptedModel(script), await stack.enter_async_context(AsyncExitStack())
            host = await own.enter_async_context(open_agent(tmp_path, model=model))
            return Running(host, model, own.aclose)

        yield start
