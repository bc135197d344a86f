"""The coding agent behind a bridge. A private `bdk serve` runs it, so its sessions are as durable as any."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from attrs import field, frozen

from bdk.errors import BdkError
from bdk.interpreter import launch_for
from bdk.private_files import write_private
from bdk_acp.children import Child, spawn

INSTRUCTIONS = "Your user is writing from another machine, and sees only your replies and your tool calls.\n"
MAX_STEPS = 1000


@frozen
class LocalAgent:
    port: int
    token: str = field(repr=False)
    child: Child

    async def fail_when_it_ends(self) -> None:
        await asyncio.wait([self.child.draining])
        raise _ended(self.child)


@asynccontextmanager
async def serve_agent(folder: Path, command: list[str], env: list[str]) -> AsyncIterator[LocalAgent]:
    # Its only caller is its owner, and this project has no secrets.
    options = {"command": command, "cwd": str(Path.cwd()), "env": env, "sandbox": False}
    settings = f"model='acp/bridge', max_steps={MAX_STEPS}, model_options={options!a}"
    write_private(folder / "bot/instructions.md", INSTRUCTIONS)
    write_private(folder / "bot/agent.py", f"from bdk import Agent\n\nagent = Agent({settings})\n")
    launch = launch_for(None, "serve", f"--dir={folder}", "--mode=single", "--port=0")
    token = secrets.token_urlsafe(32)
    async with spawn(launch.argv, folder, {**launch.env, "BDK_BEARER_TOKEN": token}, stdout_is_log=True) as child:
        while not (found := re.search(r"^Listening on http://127\.0\.0\.1:(\d+)", child.log, re.MULTILINE)):
            if child.draining.done():
                raise _ended(child)
            await asyncio.sleep(0.02)
        yield LocalAgent(int(found[1]), token, child)


def _ended(child: Child) -> BdkError:
    last_line = child.log.rpartition("\n")[2]
    return BdkError(f"The bridge's agent server ended. {last_line}")
