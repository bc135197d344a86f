"""Large suites, here and on a server."""

import json

from harness import Bdk, bench, serving
from timing import case
from wide_cases.playground import long_session

from bdk.testing import write_project

TABLE = """
from bdk_evals import case, includes

@case(table="rows.csv", tags=["smoke"])
async def asks(t, row):
    await t.send(row["prompt"])
    t.called_tool("get_weather")
    t.not_called_tool("get_weather", {"city": "Nowhere"})
    t.check(t.reply, includes("w1"))
"""
HELD = "import asyncio\nfrom bdk_evals import case\n@case\nasync def held(t):\n    await asyncio.sleep(600)"


def with_rows(work, count):
    rows = "".join(f"row{number},Weather in City{number}?\n" for number in range(count))
    return write_project(work / "agent", {"evals/table.eval.py": TABLE, "evals/rows.csv": f"id,prompt\n{rows}"})


@case("cases that run", 50, 500)
async def running(timer, count):
    with bench() as (work, env):
        here, out = {"env": env, "cwd": with_rows(work, count), "runs": 1}, work / "out.json"
        timer.command("eval --record", "--out", out, **here)
        timer.command("eval --replay", "--baseline", out, "--junit", work / "out.xml", **here)
        write_project(work / "agent", {"evals/held.eval.py": HELD})
        async with serving(Bdk(), work, env) as server:
            there, runs = ("--url", server.url, "--json"), "/v1/dev/evals/runs"
            done = json.loads(timer.command("eval --tag smoke", *there, **here))["evalId"]
            await timer.route(server.http, f"GET {runs}/{{}}", done)
            await timer.route(server.http, f"GET {runs}")
            held = json.loads(await timer.route(server.http, f"POST {runs}", json={"ids": ["held"]}))["evalId"]
            await timer.route(server.http, f"POST {runs}/{{}}/cancel", held)
            for label, *words in (("eval status", done), ("eval cancel", held), ("eval --no-wait", "held")):
                timer.command(label, *words, *there, env=env, remote=True)


@case("cases that are listed", 5000, 50_000)
async def listing(timer, count):
    with bench() as (work, env):
        here = {"env": env, "cwd": with_rows(work, count), "runs": 1}
        timer.command("eval --list", **here)
        timer.command("eval table/asks/mistyped", status=2, **here)
        async with serving(Bdk(), work, env) as server:
            await timer.route(server.http, "GET /v1/dev/evals", runs=1)


@case("events in a session that becomes a case", 10_000, 100_000)
async def drafting(timer, count):
    with bench() as (work, env):
        session_id, _ = await long_session(work / "agent", count)
        timer.command("eval add", "--session", session_id, cwd=work / "agent", env=env, runs=1)
