import asyncio
import inspect
import re
import time
from contextlib import asynccontextmanager
from pathlib import Path

from bdk.models import UserMessage
from bdk.testing import ScriptedModel, write_project
from bdk_runtime.host import open_agent

DOCS = Path(__file__).parents[2] / "docs"


def examples(*pages):
    """The docs' Python files, by the path on their first line."""
    text = "\n".join((DOCS / page).read_text() for page in pages)
    return {path: code for code, path in re.findall(r"```python\n(# (bot/\S+)\n.*?)```", text, re.DOTALL)}


def last_said(request):
    return next(message.text for message in reversed(request.messages) if isinstance(message, UserMessage))


def echo(request):
    return f"echo: {last_said(request)}"


def wait_for(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return found


async def until(condition, timeout=60):
    async with asyncio.timeout(timeout):
        while True:
            found = condition()
            if found := await found if inspect.isawaitable(found) else found:
                return found
            await asyncio.sleep(0.01)


@asynccontextmanager
async def agent(folder, files, model=None):
    write_project(folder, {"bot/instructions.md": "Help.", **files})
    async with open_agent(folder, model=model or ScriptedModel(echo)) as host:
        yield host


@asynccontextmanager
async def running(service):
    await service.start()
    try:
        yield service
    finally:
        await service.drain()


async def received(host, session_id):
    if await host.store.session(session_id) is None:
        return []
    return [event.data["text"] for event in await host.target().events(session_id) if event.type == "message.received"]
