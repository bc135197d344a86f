import asyncio

import pytest

from bdk import threads
from bdk.testing import call
from bdk.trajectory import Trajectory
from tests.runtime.agents import until

STUCK = """
import threading
from bdk import on

@on("session.started")
def stuck(event, ctx):
    stuck.entered.set()
    stuck.released.wait(60)

stuck.entered, stuck.released = threading.Event(), threading.Event()
"""
CANCELLED = """
import asyncio
from bdk import on

@on("turn.started", "turn.completed")
async def audit(event, ctx):
    await asyncio.sleep(0.05)
    with open(ctx.host.project.root / "effects", "a") as file:
        print(event.type, file=file)
"""


async def test_slow_hooks_leave_threads_for_tools(start, monkeypatch):
    monkeypatch.setattr(threads, "MAX_THREADS", 4)
    agent = await start(["Done."] * 4 + [call("clock"), "Done."], {"bot/hooks/stuck.py": STUCK})
    hook = agent.host.project.values("hooks")["stuck"]
    try:
        for _ in range(4):
            await agent.ask()
        await until(hook.entered.is_set)
        async with asyncio.timeout(20):
            assert Trajectory.of(await agent.ask()).ok
    finally:
        hook.released.set()


@pytest.mark.parametrize("failure", ["asyncio.CancelledError", "BaseExceptionGroup('', [asyncio.CancelledError()])"])
async def test_a_hook_that_is_cancelled_costs_no_later_event(start, failure):
    agent = await start(["Done."], {"bot/hooks/audit.py": f"{CANCELLED}    raise {failure}"})
    await agent.ask()
    await agent.close()
    assert agent.effects == ["turn.started", "turn.completed"]
