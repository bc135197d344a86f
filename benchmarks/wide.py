"""Commands and routes on a small and a large input. None may grow faster than its input."""

import asyncio
import json
import subprocess
from time import perf_counter as now

from harness import BDK, Bdk, Goals, bench, serving

from bdk.sessions import Send
from bdk.testing import ScriptedModel, call, write_project
from bdk_runtime.host import open_agent

TOOL = '''
from bdk import tool

@tool(effect="read")
def tool_{0}(city: str, days: int = 1, units: list[str] | None = None) -> str:
    """Look something up."""
    return city
'''


def timed(env, *arguments):
    """The best of three runs of a command, in ms."""
    times = []
    for _ in range(3):
        began = now()
        subprocess.run([BDK, *arguments], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        times.append((now() - began) * 1e3)
    return min(times)


async def fetched(server, method, path, **options):
    began = now()
    async with server.http.request(method, path, **options) as response:
        await response.read()
    return (now() - began) * 1e3


async def with_tools(count):
    with bench() as (work, env):
        agent = write_project(work / "agent", {f"bot/tools/t{n}.py": TOOL.format(n) for n in range(count)})
        times = {name: timed(env, name, "--dir", agent) for name in ("validate", "info")}
        times["run"] = timed(env, "run", "--dir", agent, "--message", "Hi")
        async with serving(Bdk(), work, env) as server:
            await server.turn()
            return times | {"a served turn": await server.turn(), "/v1/info": await fetched(server, "GET", "/v1/info")}


async def with_agents(count):
    with bench() as (work, env):
        for number in range(count):
            files = {"bot/instructions.md": "Hi.", "bot/tools/t.py": TOOL.format(number)}
            write_project(work / "fleet" / f"agent{number}", files)
        times = {name: timed(env, name, "--dir", work / "fleet") for name in ("validate", "info")}
        kit, began = Bdk(), now()
        kit.serve = lambda _, port: [BDK, "serve", "--dir", work / "fleet", "--port", str(port)]
        async with serving(kit, work, env | {"BDK_MODEL": "openai/scripted"}) as server:
            return times | {"serve": (now() - began) * 1e3, "/v1/agents": await fetched(server, "GET", "/v1/agents")}


async def long_session(project, events):
    model = ScriptedModel(
        lambda request: "Sunny." if request.messages[-1].text != "Hi" else call("get_weather", city="Oslo")
    )
    async with open_agent(project, model=model) as host:
        target, session_id, index = host.target(), None, 0
        while index < events:
            receipt = await target.send(Send(message="Hi", session_id=session_id))
            async for batch in target.batches(session_id := receipt.session_id, receipt.index, until_idle=True):
                index = batch[-1].index
            model.requests.clear()
    return session_id


async def with_events(count):
    with bench() as (work, env):
        write_project(
            work / "agent",
            {"bot/agent.py": "import bdk\nagent = bdk.Agent(model='openai/scripted', compact_at_tokens=2000)"},
        )
        session_id = await long_session(work / "agent", count)
        write_project(work / "agent", {"bot/agent.py": "import bdk\nagent = bdk.Agent(model='openai/scripted')"})
        async with serving(Bdk(), work, env) as server:
            path = f"/v1/session/{session_id}"
            times = {
                tail: await fetched(server, "GET", path + tail) for tail in ("/events", "/cost", "/stream?until=idle")
            }
            times["the first follow-up"] = await fetched(server, "POST", path, json={"message": "Hi"})
            return times | {name: timed(env, name, session_id, "--url", server.url) for name in ("session", "cost")}


async def with_characters(count):
    with bench() as (work, env):
        messages = write_project(work, {"messages.json": json.dumps(["word " * (count // 5)])}) / "messages.json"
        return {"run": timed(env, "run", "--dir", work / "agent", "--messages-file", messages)}


async def clients(goals):
    with bench() as (work, env):
        goals.at_most("--help", timed(env, "--help"), 126, "ms")
        async with serving(Bdk(), work, env) as server:
            await server.turn()
            for command in (
                "sessions",
                "cost",
                "logs --once",
                "run --message Hi --no-events",
                'call get_weather --input {"city":"x"}',
            ):
                goals.at_most(
                    f"{command.split()[0]} --url", timed(env, *command.split(), "--url", server.url), 300, "ms"
                )


async def main():
    goals = Goals()
    await clients(goals)
    cases = [
        (with_tools, "tools", 20, 200),
        (with_agents, "agents", 5, 50),
        (with_events, "events", 10_000, 100_000),
        (with_characters, "characters", 390_000, 3_900_000),
    ]
    for measure, unit, few, many in cases:
        small, large = await measure(few), await measure(many)
        for name in small:
            label = f"{name}: {small[name]:.1f} ms with {few:,} {unit}; with {many:,}"
            goals.at_most(label, large[name], round(small[name] * many / few * 1.5), "ms")
    return goals


if __name__ == "__main__":
    asyncio.run(main()).finish()
