"""The server, and the commands and routes of sessions."""

import json
from contextlib import AsyncExitStack

import msgspec
from attrs import evolve
from harness import BDK, Bdk, bench, serving
from timing import case
from wide_cases.projects import many_agents, many_tools

from bdk.events import decode_lines, encode_lines
from bdk.sessions import Send
from bdk.store import SaveSession, StoredSession
from bdk.testing import ScriptedModel, call, write_project
from bdk_runtime.host import open_agent

EXTRAS = {
    "bot/skills/sky.md": "---\ndescription: How to forecast.\n---\nLook at the sky.",
    "bot/schedules/daily.md": "---\ncron: 0 9 * * *\n---\nHi",
    "bot/tools/more.py": """
from bdk import Context, tool

@tool(needs_approval=True)
def refund() -> None:
    "Refund."

@tool
async def keep(ctx: Context) -> str:
    "Keep a page, and set a reminder."
    await ctx.reminders.set(every="1h", prompt="Hi")
    return (await ctx.artifacts.tag("page", "A page", content="Text.")).id
""",
}
PAST = "2001-01-01T00:00:00.000Z"


def respond(request):
    return {"Hi": call("get_weather", city="Oslo"), "Refund": call("refund")}.get(request.messages[-1].text, "Sunny.")


async def one_turn(host, message):
    """The session and its events."""
    target = host.target()
    session_id = (await target.send(Send(message=message))).session_id
    events = [event async for event in target.stream(session_id, until_idle=True)]
    return await target.session(session_id), events


@case("tools", 20, 200)
async def with_tools(timer, count):
    with bench() as (work, env):
        agent = write_project(many_tools(work / "agent", count), EXTRAS)
        timer.command("run", "--dir", agent, "--message", "Hi", env=env, runs=1)
        async with open_agent(agent, model=ScriptedModel(respond)) as host:
            parked = [(await one_turn(host, "Refund"))[0] for _ in range(2)]
        async with AsyncExitStack() as stack:
            with timer.timing("dev"):
                server = await stack.enter_async_context(serving(Bdk("--dev"), work, env))

            async def route(label, *values, **options):
                return json.loads(await timer.route(server.http, label, *values, runs=1, **options))

            for _ in range(2):
                with timer.timing("a served turn"):
                    await server.turn(session := {})
            mine = session["sessionId"]
            kept = [await route("POST /v1/tools/{}", "keep", json={"sessionId": mine}) for _ in range(3)]
            for path in ("info", "tools", "health", "logs", "artifacts", "openapi.json", "schedules", "dev/schedules"):
                await timer.route(server.http, f"GET /v1/{path}")
            for path, name in ("tools/{}", "keep"), ("skills/{}", "sky"), ("artifacts/{}/content", kept[0]["result"]):
                await timer.route(server.http, f"GET /v1/{path}", name)
            await route("GET /v1/dev/reminders")
            reminder = (await route("GET /v1/reminders"))["reminders"][0]["id"]
            call_id = parked[0].approvals[0].call_id
            await route("POST /v1/session/{}/approvals/{}", parked[0].session_id, call_id, json={"approved": True})
            for label, *values in (
                ("POST /v1/dev/schedules/{}", "daily"),
                ("POST /v1/dev/reminders/{}", reminder),
                ("POST /v1/dev/reminders",),
                ("DELETE /v1/reminders/{}", reminder),
                ("DELETE /v1/reminders",),
                ("POST /v1/session/{}/stop", mine),
            ):
                await route(label, *values)
            for label, *arguments in (
                ("logs --once",),
                ("run --no-events", "--message", "Hi"),
                ("chat", "--message", "Hi"),
                ("session --json", "--message", "Hi"),
                ("call", "get_weather", "--input", '{"city": "x"}'),
                ("skill", "sky"),
                ("sessions --json",),
                ("cost --json",),
            ):
                timer.command(label, *arguments, "--url", server.url, env=env, remote=True, runs=2)
            timer.command("approve", parked[1].session_id, "--url", server.url, env=env, remote=True, runs=1)


@case("agents", 5, 50)
async def with_agents(timer, count):
    with bench() as (work, env):
        kit, fleet = Bdk(), many_agents(work / "fleet", count)
        kit.serve = lambda _, port: [BDK, "serve", "--dir", fleet, "--port", str(port)]
        async with AsyncExitStack() as stack:
            with timer.timing("serve"):
                server = await stack.enter_async_context(serving(kit, work, env | {"BDK_MODEL": "openai/scripted"}))
            await timer.route(server.http, "GET /v1/agents")


async def long_session(project, count):
    """Stores one real turn over and over, which is far quicker than running each."""
    async with open_agent(project, model=ScriptedModel(respond)) as host:
        session, (opening, *turn) = await one_turn(host, "Hi")
        lines, events = encode_lines(turn).replace(session.session_id.encode(), b"ses_long"), [opening]
        ids = [turn[0].turn_id, *(event.data["callId"] for event in turn if event.type == "action.result")]
        while len(events) < count:
            renamed = lines
            for each in ids:
                renamed = renamed.replace(each.encode(), f"{each}{len(events)}".encode())
            events += decode_lines(renamed)
        events = [msgspec.structs.replace(each, index=n, session_id="ses_long") for n, each in enumerate(events)]
        session = evolve(session, session_id="ses_long")
        for version, start in enumerate(range(0, len(events), 100), 1):
            part = events[start : start + 100]
            written = host.store.write(SaveSession(StoredSession(session, version, start + len(part)), part))
        await written
    return session.session_id, next(event.data["promptId"] for event in turn if event.type == "step.started")


@case("events in a session", 10_000, 100_000)
async def with_events(timer, count):
    with bench() as (work, env):
        session_id, prompt_id = await long_session(work / "agent", count)
        async with serving(Bdk(), work, env) as server:
            for tail in ("", "/events", "/events?format=json", "/cost", "/stream?until=idle", "/prompts/{}"):
                await timer.route(server.http, "GET /v1/session/{}" + tail, session_id, prompt_id, runs=2)
            trace, url = work / "trace.ndjson", ("--url", server.url)
            for label, *arguments in (
                ("session", session_id, *url),
                ("session --out", trace, session_id, *url),
                ("trajectory", "--events", trace),
                ("cost", session_id, *url),
                ("resume", session_id, *url),
            ):
                timer.command(label, *arguments, env=env, runs=1)
            await timer.route(server.http, "POST /v1/session/{}", session_id, json={"message": "Hi"}, runs=1)
            await timer.route(server.http, "DELETE /v1/session/{}", session_id, runs=1)


async def many_sessions(project, count):
    """Copies of one real session, with a part of its log. One in ten is old."""
    async with open_agent(project, model=ScriptedModel(respond)) as host:
        session, events = await one_turn(host, "Hello")
        old = evolve(session, updated_at=PAST)
        for start in range(0, count, 1000):
            copies = [evolve(session if n % 10 else old, session_id=f"ses_{n}") for n in range(start, start + 1000)]
            await host.store.write(*(SaveSession(StoredSession(copy, 1, 1), events[:1]) for copy in copies))


@case("sessions", 10_000, 100_000)
async def with_sessions(timer, count):
    with bench() as (work, env):
        await many_sessions(work / "agent", count)
        async with serving(Bdk(), work, env) as server:
            for label in ("GET /v1/sessions", "GET /v1/sessions?search=nothing", "GET /v1/sessions/cost"):
                await timer.route(server.http, label, runs=1)
            await timer.route(server.http, "POST /v1/session", json={"message": "Hi"})
            await timer.route(server.http, "POST /v1/sessions/prune", json={"before": PAST})
            for label, *arguments in (
                ("sessions",),
                ("sessions --all",),
                ("cost --limit 10",),
                ("sessions delete", *(f"ses_{n}" for n in range(1, count, 1000))),
                ("sessions prune", "--older-than", "1w", "--yes"),
            ):
                timer.command(label, *arguments, "--url", server.url, env=env, runs=1)


@case("characters in a message", 390_000, 3_900_000)
async def with_characters(timer, count):
    with bench() as (work, env):
        messages = write_project(work, {"messages.json": json.dumps(["word " * (count // 5)])}) / "messages.json"
        timer.command("run", "--dir", work / "agent", "--messages-file", messages, env=env)
