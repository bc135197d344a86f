"""Channels, parked items, timers, the file tools, what tools keep, and skills."""

import asyncio
import json

from harness import Bdk, bench, serving
from timing import case

from bdk.channels.outbound import outbox_entry
from bdk.host import OUTBOX
from bdk.sessions import Send
from bdk.store import Postpone
from bdk.testing import ScriptedModel, write_project
from bdk_runtime.host import open_agent

CHANNEL = """
from bdk.channels import Caps, Message
from bdk_channels import CustomChannel

channel = CustomChannel(caps=Caps(per_day=None))
channel.on_reply(lambda part, ctx: None)

@channel.on_post("/")
async def said(body: dict):
    return Message(body["text"][:100])
"""
FILE_TOOLS = "import bdk\nagent = bdk.Agent(tools='read write edit delete ls glob grep'.split())"
SOURCE = "".join(f"def function_{line}(value):\n    return value + {line}  # A remark.\n" for line in range(100))
SKILL = "---\nname: s{0}\ndescription: Use when someone asks about topic {0}.\nlicense: MIT\n---\n" + "A step.\n" * 200


def opened(project):
    return open_agent(project, model=ScriptedModel(lambda _: "Hi."))


async def new_session(host):
    receipt = await host.target().send(Send(message="Hi"))
    async for _ in host.target().batches(receipt.session_id, until_idle=True):
        pass
    return host.context(await host.target().session(receipt.session_id))


async def park(project, count):
    async with opened(project) as host:
        await host.store.write(*(outbox_entry("post", "Hi", "chat", f"l{n}", None, {"to": "x"}) for n in range(count)))
        await host.store.write(
            *(Postpone(item.id, None, "down") for item in await host.store.heads(OUTBOX, limit=count))
        )


@case("deliveries and parked items", 100, 1000)
async def with_channels(timer, count):
    with bench() as (work, env):
        project = write_project(work / "agent", {"bot/channels/chat.py": CHANNEL})
        await park(project, count)
        async with serving(Bdk(), work, env) as server:
            items = json.loads(await timer.route(server.http, "GET /v1/parked"))["items"]
            await timer.route(server.http, "POST /v1/parked/{}/retry", items[0]["id"], runs=1)
            await timer.route(server.http, "DELETE /v1/parked/{}", items[1]["id"], runs=1)
            await timer.route(server.http, "DELETE /v1/parked", runs=1)
            await park(project, count)
            await timer.route(server.http, "POST /v1/parked/retry", runs=1)
            await timer.route(server.http, "POST /v1/channels/{}", "chat", json={"text": "x" * count * 20_000})
            with timer.timing("a burst of deliveries, acknowledged"):
                for _ in range(count // 50):
                    posts = (server.http.post("/v1/channels/chat", json={"text": "Hi"}) for _ in range(50))
                    for response in await asyncio.gather(*posts):
                        response.release()


@case("reminders, and a tenth as many schedules", 100, 1000)
async def with_timers(timer, count):
    with bench() as (work, env):
        schedules = {f"bot/schedules/s{n}.md": f"---\ncron: {n % 60} 9 * * 1\n---\nGo." for n in range(count // 10)}
        async with opened(write_project(work / "agent", schedules)) as host:
            for _ in range(count // 50):
                reminders = (await new_session(host)).reminders
                made = await asyncio.gather(*(reminders.set("Hi", every="1d") for _ in range(50)))
        async with serving(Bdk("--dev"), work, env) as server:
            for path in ("schedules", "reminders", "dev/schedules", "dev/reminders"):
                await timer.route(server.http, f"GET /v1/{path}")
            await timer.route(server.http, "POST /v1/dev/schedules/{}", "s0")
            await timer.route(server.http, "POST /v1/dev/reminders/{}", made[0].id)
            await timer.route(server.http, "DELETE /v1/reminders/{}", made[0].id, runs=1)
            await timer.route(server.http, "POST /v1/dev/reminders", runs=1)
            await timer.route(server.http, "DELETE /v1/reminders", runs=1)


@case("files in a workspace", 500, 5000)
async def with_files(timer, count):
    with bench() as (work, _):
        tree = {f"bot/sandbox/workspace/src/p{n % 40}/m{n}.py": SOURCE for n in range(count)}
        async with opened(write_project(work / "agent", tree | {"bot/agent.py": FILE_TOOLS})) as host:
            ctx = await new_session(host)
            with timer.timing("seeding a workspace"):
                await asyncio.to_thread(lambda: ctx.workspace)
            for tool, arguments in (
                ("ls", {"path": "src/p0"}),
                ("glob", {"pattern": "**/m7*7.py"}),
                ("grep", {"pattern": r"class \w+Error"}),
                ("write", {"path": "big.py", "content": SOURCE * (count // 10) + "The end"}),
                ("read", {"path": "big.py", "offset": count * 20}),
                ("edit", {"path": "big.py", "old_text": "A remark", "new_text": "A note", "replace_all": True}),
                ("delete", {"path": "src", "recursive": True}),
            ):
                with timer.timing(f"the tool {tool}"):
                    outcome = await host.target().call_tool(tool, arguments, session_id=ctx.session.session_id)
                if outcome.is_error:
                    raise SystemExit(f"{tool}: {outcome.result}")


@case("values, files, notes and artifacts", 500, 5000)
async def with_data(timer, count):
    with bench() as (work, env):
        async with opened(work / "agent") as host:
            ctx = await new_session(host)
            for label, keep in (
                ("kv.set", lambda n: ctx.kv.set(f"k{n}", {"n": n})),
                ("files.write", lambda n: ctx.files.write(f"f{n}", SOURCE)),
                ("memory.save", lambda n: ctx.memory.save(f"Customer {n} prefers tea on day {n % 7}.")),
                ("artifacts.tag", lambda n: ctx.artifacts.tag("report", f"Report {n}", content=SOURCE)),
            ):
                for _ in range(3):
                    with timer.timing(f"ctx.{label}, all"):
                        for first in range(0, count, 100):
                            kept = await asyncio.gather(*map(keep, range(first, first + 100)))
            for label, read in (
                ("kv.update", lambda: ctx.kv.update("k7", lambda value: value)),
                ("kv.list", lambda: ctx.kv.list(limit=count)),
                ("files.list", lambda: ctx.files.list(limit=count)),
                ("memory.search", lambda: ctx.memory.search("who prefers tea")),
                ("artifacts.list", lambda: ctx.artifacts.list(limit=count)),
            ):
                for _ in range(3):
                    with timer.timing(f"ctx.{label}"):
                        await read()
        async with serving(Bdk(), work, env) as server:
            await timer.route(server.http, "GET /v1/artifacts")
            await timer.route(server.http, "GET /v1/artifacts/{}/content", kept[0].id)


@case("skills", 100, 1000)
async def with_skills(timer, count):
    with bench() as (work, env):
        skills = {f"bot/skills/s{n}/SKILL.md": SKILL.format(n) for n in range(count)}
        project = write_project(work / "agent", skills | {f"bot/skills/s0/notes/{n}.md": "Hi" for n in range(count)})
        timer.command("skill", "s0", "--dir", project, env=env, runs=2)
        async with serving(Bdk(), work, env) as server:
            await timer.route(server.http, "GET /v1/skills/{}", "s0")
            await timer.route(server.http, "POST /v1/tools/{}", "load_skill", json={"input": {"name": "s0"}})
            timer.command("skill s1", "--url", server.url, env=env, runs=2, remote=True)
