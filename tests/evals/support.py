"""An agent, a model for it, and a way to run cases in this process."""

import json
import re
import textwrap

from bdk.models import ToolResult
from bdk.testing import Reply, call, write_project
from bdk_evals.results import Selection
from bdk_evals.runner import run_cases
from bdk_evals.suite import load_suite
from bdk_evals.trial import Stage
from bdk_runtime.host import open_agent

TOOLS = '''
import os
import uuid
from datetime import UTC, datetime
from pathlib import Path

from bdk import Context, tool

@tool(effect="read")
def get_weather(city: str) -> str:
    """Current weather."""
    return f"sunny in {city}"

@tool(needs_approval=True)
def refund(order: str, ctx: Context) -> str:
    """Pay back."""
    (ctx.host.project.root / "refunded").write_text(order)
    return "paid"

@tool
async def open_ticket(ctx: Context) -> dict:
    """Everything in its result varies."""
    await ctx.kv.set("ticket", ticket := str(uuid.uuid4()))
    varying = [ctx.session.session_id, str(ctx.workspace), datetime.now(UTC), ctx.now().ctime()]
    return {"ticket": ticket, "varying": varying}

@tool
async def close_ticket(ticket: str, ctx: Context) -> bool:
    """Needs this run's id."""
    return ticket == await ctx.kv.get("ticket")

@tool(effect="read")
def read_note(ctx: Context) -> str:
    """The note, and the year."""
    return f"{(ctx.workspace / 'note.txt').read_text()} {ctx.now().year}"
'''
AGENT = {"bot/instructions.md": "Be brief.", "bot/tools/all.py": TOOLS}
HEADER = "import asyncio, re\nfrom bdk_evals import *\n"


def respond(request):
    last = request.messages[-1]
    if "You grade" in request.instructions:
        return Reply("Fine.\n**GRADE: Yes**" if "sunny" in last.text else "Not so.\nGRADE: no", cost_usd=0.5)
    if isinstance(last, ToolResult):
        if last.tool_name == "open_ticket":
            return call("close_ticket", ticket=json.loads(last.text)["ticket"])
        return Reply(f"It is {last.text}.", cost_usd=0.01)
    if city := re.search(r"Weather in (\w+)", last.text):
        return Reply(calls=[call("get_weather", city=city[1])], cost_usd=0.01)
    if "Refund" in last.text:
        return call("refund", order="A1")
    return call("open_ticket") if "ticket" in last.text else f"You said: {last.text}"


def project(path, source, files={}):  # noqa: B006
    return write_project(path, {**AGENT, "evals/a.eval.py": HEADER + textwrap.dedent(source), **files})


async def evaluate(root, model=None, record=False, **selection):
    """The results by id, without the file's part."""
    results = {}

    async def keep(case, result, traces):
        results[result.id.removeprefix("a/")] = result

    async with open_agent(root, model=model, embedded=False) as host:
        suite, chosen = load_suite(host.project), Selection(**selection)
        await run_cases(Stage(host, chosen, suite.config.judge, record), suite.config, suite.to_run(chosen), keep)
    return results


def missed(result):
    return [f"{each.name}: {each.message}" for each in result.assertions if not each.passed]
