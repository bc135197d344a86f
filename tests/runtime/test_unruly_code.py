"""Tools and hooks that block the loop, outlive their session, or return too much."""

import asyncio
import threading

import pytest

from bdk import threads
from bdk.testing import Gate, Reply, call
from bdk_runtime import stalls
from tests.runtime.agents import until

BLOCKING = {
    "bot/lib/slow.py": "import threading\n"
    "released = threading.Semaphore(0)\ndef wait():\n    released.acquire(timeout=30)\n",
    "bot/tools/slow.py": '''
from bdk import tool
from bot.lib import slow

@tool(name="fetch")
async def blocks() -> None:
    """Block."""
    slow.wait()

''',
    "bot/hooks/audit.py": """
from bdk import on
from bot.lib import slow

@on("turn.completed")
async def audit(event, ctx):
    slow.wait()

audit.released = slow.released
""",
}
LATE = """
import threading


began, deleted, wrote = threading.Event(), threading.Event(), threading.Event()

def write_late(ctx, folder=None):
    began.set()
    deleted.wait(30)
    (folder := (folder or ctx.workspace) / "notes").mkdir(parents=True)
    (folder / "private.txt").write_text("Private.")
    wrote.set()
"""
OUTLIVING = {
    "bot/lib/late.py": LATE,
    "bot/tools/late.py": '''
from bdk import Context, tool
from bot.lib import late

@tool
def asks_late(ctx: Context) -> None:
    """Ask for the workspace afterwards."""
    late.write_late(ctx)

@tool
def asks_early(ctx: Context) -> None:
    """Keep the workspace's path."""
    late.write_late(ctx, ctx.workspace)
''',
    "bot/hooks/late.py": """
from bdk import on
from bot.lib import late

@on("turn.completed")
def note(event, ctx):
    late.write_late(ctx)

note.late = late
""",
}


async def test_an_async_tool_or_hook_that_blocks_is_named_while_it_does(start, monkeypatch):
    monkeypatch.setattr(stalls, "STALL_SECONDS", 0.02)
    agent, warnings = await start([call("fetch"), "Done."], BLOCKING), []

    def warn(text, *values):
        if "slow.py:4" in (text := text % values):
            warnings.append(text)
            agent.host.project.values("hooks")["audit"].released.release()

    monkeypatch.setattr(stalls.logger, "warning", warn)
    await agent.ask()
    await until(lambda: len(warnings) == 2)
    assert [text.partition(" has held up")[0] for text in warnings] == ["The tool fetch", "The hook audit"]
    await agent.close()
    await until(lambda: "bdk-stalls" not in [thread.name for thread in threading.enumerate()])


@pytest.mark.parametrize("step", [call("asks_late"), call("asks_early"), "Then the hook runs."])
async def test_code_that_outlives_a_deletion_leaves_no_workspace(start, step):
    agent = await start([step], OUTLIVING)
    late = agent.host.project.values("hooks")["late.note"].late
    receipt = await agent.send()
    await until(late.began.is_set)
    await agent.target.delete(receipt.session_id)
    late.deleted.set()
    await until(lambda: late.wrote.is_set() and not list(agent.host.state_dir.glob("workspaces/*")))


async def test_code_that_outlives_a_stop_keeps_its_files(start):
    agent = await start([call("asks_early"), Reply(gate=Gate())], OUTLIVING)
    late, tidied = agent.host.project.values("hooks")["late.note"].late, []
    agent.host.tidy_after = tidied.append
    receipt = await agent.send()
    await until(late.began.is_set)
    await agent.target.stop(receipt.session_id)
    late.deleted.set()
    await until(lambda: len(tidied) == 2)
    await tidied[-1].tidy()
    assert list(agent.host.state_dir.glob("workspaces/*/notes/private.txt"))


async def test_plain_functions_get_a_bounded_number_of_threads(monkeypatch):
    monkeypatch.setattr(threads, "MAX_THREADS", 2)
    entered, go = [], threading.Event()
    calls = asyncio.gather(*(threads.call(lambda: entered.append(1) or go.wait(30)) for _ in range(5)))
    await until(lambda: len(entered) >= 2)
    await asyncio.sleep(0.02)
    assert len(entered) == 2
    go.set()
    assert await calls == [True] * 5


@pytest.mark.parametrize("arguments", ["'custom.seen', [1]", "'custom.seen', None", r"'custom.\udc80', {}"])
async def test_an_event_that_could_not_be_read_back_is_refused(start, arguments):
    source = f'from bdk import tool\n@tool\nasync def note(ctx):\n    "Note."\n    await ctx.record({arguments})'
    agent = await start([call("note"), "Done."], {"bot/tools/note.py": source})
    events = await agent.ask()
    assert "An event needs" in agent.heard[-1]
    assert await agent.target.events(events[0].session_id) == events
