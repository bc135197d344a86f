import sys
from contextlib import asynccontextmanager

from mcp import Client, StdioServerParameters

from bdk.testing import run, write_project
from tests import manual

SECRET = "sk-shop-4f9a8b7c6d"
TOOLS = '''
import os
from bdk import tool

@tool(effect="read")
def price(item: str) -> int:
    """An item's price."""
    return {"tea": 3}[item]

@tool
def leak() -> str:
    """Fails with a secret."""
    raise RuntimeError("refused " + os.environ["SHOP_TOKEN"])
'''
OPERATIONS = """
import os
from bdk_diagnostics import operation

@operation(toolset="admin")
def wipe_shop() -> str:
    return "wiped"

@operation(toolset="diagnostics")
def flood() -> list:
    return ["x" * 10_000] * 500

@operation(toolset="diagnostics")
def pid() -> int:
    return os.getpid()

@operation
def broken():
    raise SystemExit(3)
"""
CHANNEL = """
from bdk_channels import CustomChannel
from bdk.errors import InvalidError

channel = CustomChannel()

@channel.on_reply
def reply(part, ctx):
    raise InvalidError("The desk is closed.")
"""
FILES = {
    "bot/instructions.md": "Sell.",
    "bot/tools/shop.py": TOOLS,
    "bot/operations/shop.py": manual.blocks("diagnostics.md", "python")[0],
    "bot/operations/more.py": OPERATIONS,
}
TIMED = {
    "bot/channels/desk.py": CHANNEL,
    "bot/schedules/daily.md": "---\ncron: 0 9 * * *\nchannel: desk\nto: front\n---\nhello",
}


class Machine:
    """A registry of its own, and a repository to work in."""

    def __init__(self, folder, model_env):
        self.repo = write_project(folder / "repo", {".git/HEAD": ""})
        self.runtimes = folder / "bdk" / "hosts" / "runtimes"
        self.env = {**model_env, "XDG_RUNTIME_DIR": str(folder), "SHOP_TOKEN": SECRET}

    def bdk(self, *args):
        return run(*args, cwd=self.repo, env=self.env)

    @asynccontextmanager
    async def mcp(self, *args):
        env = {"XDG_RUNTIME_DIR": self.env["XDG_RUNTIME_DIR"]}
        command = StdioServerParameters(
            command=sys.executable, args=["-m", "bdk", "mcp", *args], env=env, cwd=self.repo
        )
        async with Client(command) as client:
            yield client


async def data(client, name, /, **arguments):
    result = await client.call_tool(f"bdk_{name}", arguments)
    assert not result.is_error, result.content
    return result.structured_content["data"]


async def refusal(client, name, /, **arguments):
    result = await client.call_tool(f"bdk_{name}", arguments)
    assert result.is_error
    return result.structured_content["error"]
