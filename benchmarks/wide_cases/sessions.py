"""The server, and the commands and routes of sessions."""

import json
from contextlib import AsyncExitStack

from harness import BDK, Bdk, bench, serving
from timing import case
from wide_cases.projects import many_agents, many_tools

from bdk.sessions import Send
from bdk.testing import ScriptedModel, call, write_project
from bdk_runtime.host import open_agent


@case("tools", 20, 200)
async def with_tools(timer, count):
    with bench() as (work, env):
        timer.command("run", "--dir", many_tools(work / "agent", count), "--message", "Hi", env=env)
        async with serving(Bdk(), work, env) as server:
            for _ in range(2):
                with timer.timing("a served turn"):
                    await server.turn()
            await timer.route(server.http, "GET /v1/info")
            for label, *arguments in (
                ("sessions",),
                ("cost",),
                ("logs --once",),
                ("run --no-events", "--message", "Hi"),
                ("call", "get_weather", "--input", '{"city": "x"}'),
            ):
                timer.command(label, *arguments, "--url", server.url, env=env, remote=True)


@case("agents", 5, 50)
async def with_agents(timer, count):
    with bench() as (work, env):
        kit, fleet = Bdk(), many_agents(work / "fleet", count)
        kit.serve = lambda _, port: [BDK, "serve", "--dir", fleet, "--port", str(port)]
        async with AsyncExitStack() as stack:
            with timer.timing("serve"):
                server = await stack.enter_async_context(serving(kit, work, env | {"BDK_MODEL": "openai/scripted"}))
            await timer.route(server.http, "GET /v1/agents")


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


@case("events in a session", 10_000, 100_000)
async def with_events(timer, count):
    with bench() as (work, env):
        write_project(
            work / "agent",
            {"bot/agent.py": "import bdk\nagent = bdk.Agent(model='openai/scripted', compact_at_tokens=2000)"},
        )
        session_id = await long_session(work / "agent", count)
        write_project(work / "agent", {"bot/agent.py": "import bdk\nagent = bdk.Agent(model='openai/scripted')"})
        async with serving(Bdk(), work, env) as server:
            for tail in ("events", "cost", "stream?until=idle"):
                await timer.route(server.http, "GET /v1/session/{}/" + tail, session_id)
            await timer.route(server.http, "POST /v1/session/{}", session_id, json={"message": "Hi"}, runs=1)
            for name in ("session", "cost"):
                timer.command(name, session_id, "--url", server.url, env=env)


@case("characters in a message", 390_000, 3_900_000)
async def with_characters(timer, count):
    with bench() as (work, env):
        messages = write_project(work, {"messages.json": json.dumps(["word " * (count // 5)])}) / "messages.json"
        timer.command("run", "--dir", work / "agent", "--messages-file", messages, env=env)
