"""A small agent that keeps files and values, and ways to talk to it."""

import json

import httpx

from bdk.testing import Reply

AGENT = {
    "bot/instructions.md": "Keep notes.",
    "bot/agent.py": "from bdk import Agent\nagent = Agent(model='openai/scripted')\n",
    "bot/tools/notes.py": '''
from bdk import Context, tool

@tool(effect="read")
def files(ctx: Context) -> dict:
    """Every file."""
    return {str(path.relative_to(ctx.workspace)): path.read_text() for path in ctx.workspace.rglob("*.txt")}

@tool
def move(old: str, new: str, ctx: Context) -> None:
    """Move a file."""
    (ctx.workspace / new).parent.mkdir(exist_ok=True)
    (ctx.workspace / old).rename(ctx.workspace / new)
''',
}


def respond(request):
    return Reply("Noted.")


def say(server, message, **body):
    session_id = httpx.post(f"{server.url}/v1/session", json={"message": message, **body}).json()["sessionId"]
    stream = httpx.get(f"{server.url}/v1/session/{session_id}/stream?until=idle", timeout=60)
    return session_id, [json.loads(line) for line in stream.text.splitlines() if line]


def tool(server, session_id, name, **arguments):
    body = {"input": arguments, "sessionId": session_id}
    outcome = httpx.post(f"{server.url}/v1/tools/{name}", json=body, timeout=60).json()
    assert outcome["isError"] is False, outcome
    return outcome["result"]
