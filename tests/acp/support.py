import asyncio
import json
import sys
from pathlib import Path

import pytest

from bdk.testing import write_project

SCRIPTED = [sys.executable, "-S", str(Path(__file__).with_name("scripted_agent.py"))]
PEERS = Path(__file__).parents[2] / ".peers/acp/node_modules/.bin"
TOOLS = '''
from bdk import tool

@tool(effect="read")
def weather(city: str) -> str:
    """Current weather."""
    return f"Cold in {city}"

@tool(needs_approval=True)
def travel(city: str) -> str:
    """Book a trip."""
    return f"Booked {city}"
'''


def project(path, model="acp/scripted", *, tools=False, **options):
    if model == "acp/scripted":
        options = {"command": SCRIPTED, "cwd": "."} | options
    files = {
        "bot/instructions.md": "Be brief.",
        "bot/agent.py": f"from bdk import Agent\nagent = Agent(model={model!r}, model_options={options!r})",
    }
    return write_project(path, files | ({"bot/tools/trips.py": TOOLS} if tools else {}))


def journal(folder, key):
    file = folder / "journal"
    entries = map(json.loads, file.read_text().split("\n")[:-1] if file.exists() else [])
    return [entry[key] for entry in entries if key in entry]


async def eventually(condition):
    async with asyncio.timeout(90):
        while not (value := condition()):
            await asyncio.sleep(0.02)
    return value


def opencode_settings(home, model_url):
    """The variables that point OpenCode at a model on loopback, and at nothing else."""
    if not (PEERS / "opencode").exists():
        pytest.skip("Run .ci/peers/acp.sh")
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": model_url, "apiKey": "none"},
        "models": {"scripted": {"tool_call": True}},
    }
    config = {"provider": {"test": provider}, "model": "test/scripted", "enabled_providers": ["test"]}
    switches = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    return {
        "HOME": str(home),
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "npm_config_offline": "true",
        **{f"OPENCODE_DISABLE_{name}": "true" for name in switches},
    }
