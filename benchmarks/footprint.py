"""A server's memory, and what 100,000 stored sessions do to its start-up and its listing."""

import asyncio
import statistics
from time import perf_counter as now

from harness import Bdk, Goals, bench, serving

from bdk.sessions import Send
from bdk.testing import ScriptedModel
from bdk_runtime.host import open_agent


async def memory(goals):
    with bench(MODEL_DELAY="3") as (work, env):
        async with serving(Bdk(), work, env) as server:
            await server.turn()
            goals.at_most("memory, idle after a turn", server.memory_mib(), 90, "MiB")
            turns, peak = asyncio.gather(*(server.turn() for _ in range(500))), 0
            while not turns.done():
                peak = max(peak, server.memory_mib())
                await asyncio.sleep(0.1)
            await turns
            goals.at_most("memory, peak with 500 live turns", peak, 200, "MiB")


async def fill(project, count):
    """Store real sessions, of one turn each."""
    model = ScriptedModel(lambda _: "Sunny.")
    async with open_agent(project, model=model) as host:
        for _ in range(count // 100):
            receipts = await asyncio.gather(*(host.target().send(Send(message="Weather?")) for _ in range(100)))
            async for _ in host.target().batches(receipts[-1].session_id, until_idle=True):
                pass
            model.requests.clear()
        await host.drain(30)


async def start_and_list(count):
    starts, listings = [], []
    with bench() as (work, env):
        await fill(work / "agent", count)
        for _ in range(5):
            began = now()
            async with serving(Bdk(), work, env) as server:
                starts.append((now() - began) * 1e3)
                for _ in range(10):
                    began = now()
                    async with server.http.get("/v1/sessions", params={"limit": 100}) as response:
                        assert len((await response.json())["sessions"]) == 100
                    listings.append((now() - began) * 1e3)
    return statistics.median(starts), statistics.median(listings)


async def main():
    goals = Goals()
    await memory(goals)
    for name, few, many in zip(
        ("start-up", "listing"), await start_and_list(100), await start_and_list(100_000), strict=True
    ):
        print(f"{name}, 100 sessions: {few:.1f} ms")
        goals.at_most(f"{name}, 100,000 sessions", many, round(few * 1.25 + 1), "ms")
    return goals


if __name__ == "__main__":
    asyncio.run(main()).finish()
