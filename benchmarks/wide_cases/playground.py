"""The playground's routes on many sessions and on a long one, and the manual."""

import subprocess

from attrs import evolve
from harness import BDK, Bdk, bench, serving, spawn
from msgspec.structs import replace
from timing import case

from bdk.sessions import Send
from bdk.store import SaveSession, StoredSession
from bdk.testing import ScriptedModel, call
from bdk_runtime.host import open_agent


async def one_turn(host):
    """A real session and its events, to make copies of."""
    target = host.target()
    session_id = (await target.send(Send(message="Weather in Oslo?"))).session_id
    events = [event async for event in target.stream(session_id, until_idle=True)]
    return await target.session(session_id), events


def opened(project):
    return open_agent(project, model=ScriptedModel([call("get_weather", city="Oslo"), "It is **sunny**."]))


async def many_sessions(project, count):
    async with opened(project) as host:
        session, _ = await one_turn(host)
        copies = (evolve(session, session_id=f"ses_{number}") for number in range(count))
        await host.store.write(*(SaveSession(StoredSession(each, 1, 0), []) for each in copies))


async def long_session(project, count):
    """Its id, and the last index of each type of event. It began long ago, so its cost is read from its events."""
    async with opened(project) as host:
        session, turn = await one_turn(host)
        events = [
            replace(turn[n % len(turn)], index=n, session_id="ses_long", turn_id=f"turn_{n // len(turn)}")
            for n in range(count - count % len(turn))
        ]
        session = evolve(session, session_id="ses_long", created_at="2020-01-01T00:00:00.000Z")
        # In parts, as a real log is: a read decodes the whole of each part that it touches.
        for version, start in enumerate(range(0, len(events), 100), 1):
            part = events[start : start + 100]
            written = host.store.write(SaveSession(StoredSession(session, version, start + len(part)), part))
        await written
    return "ses_long", {event.type: event.index for event in events}


@case("sessions", 10_000, 100_000)
async def with_sessions(timer, count):
    with bench() as (work, env):
        await many_sessions(work / "agent", count)
        async with serving(Bdk(), work, env) as server:
            for path in ("/v1/playground", "/playground", "/playground/assets/log.js"):
                await timer.route(server.http, f"GET {path}")
            await timer.route(server.http, "GET /v1/playground/cost", runs=1)
            timer.command("playground --print", "--url", server.url, env=env, remote=True)


@case("events in a session", 10_000, 100_000)
async def with_events(timer, count):
    with bench() as (work, env):
        session_id, last = await long_session(work / "agent", count)
        async with serving(Bdk(), work, env) as server:
            await timer.route(server.http, "GET /v1/playground/sessions/{}/steps/{}", session_id, last["step.started"])
            await timer.route(
                server.http, "GET /v1/playground/sessions/{}/images/{}", session_id, last["action.result"]
            )
            await timer.route(server.http, "GET /v1/playground/cost?unit=hour")


@case("words in a search of the manual", 10, 100)
async def with_words(timer, count):
    with bench() as (work, env):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with timer.timing("docs"), spawn([BDK, "docs", "--print"], env=env, **pipes) as process:
            process.stdout.readline()
        async with serving(Bdk(), work, env) as server:
            with timer.timing("the manual's first page"):
                await timer.route(server.http, "GET /docs/", runs=1)
            await timer.route(server.http, "GET /docs/?q={}", "+".join(("etaoinshrd" * 10)[:count]))
            await timer.route(server.http, "GET /docs/")
