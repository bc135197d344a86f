"""Measure bdk beside a peer in one run, on loopback. Exits 1 when a ratio misses its goal."""

import argparse
import asyncio
import statistics
import subprocess
import sys
import tempfile
import uuid
from contextlib import asynccontextmanager
from pathlib import Path
from time import perf_counter as now

from harness import TEXT, Bdk, bench, check_reply, serving


class Peer:
    """A peer in an environment of its own, installed on first use."""

    def __init__(self):
        home = Path(tempfile.gettempdir(), "bdk-bench-peers", self.name)
        self.python = home / "bin/python"
        if not (home / "ready").exists():
            subprocess.run(["uv", "-q", "venv", "--clear", "-p", sys.executable, home], check=True)
            install = ["uv", "-q", "pip", "install", "--compile-bytecode", "-p", home]
            subprocess.run([*install, "fastapi", "uvicorn", "uvloop", "httptools", self.requirement], check=True)
            (home / "ready").touch()

    def serve(self, work, port):
        app = [f"{self.module}:make_app", "--factory", "--app-dir", work / "peers", "--port", str(port)]
        return [self.python, "-m", "uvicorn", *app, "--no-access-log", "--timeout-keep-alive", "60"]

    def once(self, work):
        return [self.python, work / "peers" / f"{self.module}.py"]


class OpenAIAgents(Peer):
    name, requirement, module = "openai-agents", "openai-agents", "openai_agents_app"

    async def turn(self, http, session):
        path = f"/sessions/{session.setdefault('id', uuid.uuid4().hex)}/turns"
        async with http.post(path, json={"message": TEXT}) as response:
            return await response.read()


class Agno(Peer):
    name, requirement, module = "agno", "agno[os,sqlite,openai]", "agno_app"

    async def turn(self, http, session):
        form = {"message": TEXT, "stream": "true", "session_id": session.setdefault("id", uuid.uuid4().hex)}
        async with http.post("/agents/bench/runs", data=form) as response:
            return await response.read()


@asynccontextmanager
async def warmed(kit, **pace):
    with bench(**pace) as (work, env):
        async with serving(kit, work, env) as server:
            await server.turn()
            yield server


async def throughput(kit):
    async with warmed(kit) as server:
        await server.load(4, 1)
        start = now()
        turns = await server.load(32, 4)
        return (now() - start) * 1e3 / turns


async def paced(kit):
    async with warmed(kit, MODEL_CHUNK_DELAY="0.01") as server:
        before = server.cpu_ms()
        turns = await server.load(32, 4)
        return (server.cpu_ms() - before) / turns


async def long(kit):
    async with warmed(kit) as server:
        session = {}
        return statistics.median([await server.turn(session) for _ in range(100)][-9:])


async def crowd(kit):
    async with warmed(kit, MODEL_DELAY="1") as server:

        async def client(index):
            await asyncio.sleep(index / 250)
            return [await server.turn() for _ in range(2)]

        return statistics.median(ms for pair in await asyncio.gather(*map(client, range(500))) for ms in pair)


async def oneshot(kit):
    times = []
    with bench() as (work, env):
        for _ in range(6):
            start = now()
            done = subprocess.run(kit.once(work), env=env, cwd=work, capture_output=True, timeout=30)
            times.append((now() - start) * 1e3)
            check_reply(done.stderr + done.stdout)
    return statistics.median(times[1:])


SCENARIOS = {  # Every figure is in ms, and lower is better. The goal is peer / bdk.
    "throughput": (throughput, "wall ms a turn, 32 clients", 5),
    "paced": (paced, "server CPU ms a turn, paced model", 4),
    "long": (long, "ms for turn 100 of one session", 4),
    "crowd": (crowd, "median ms, 500 clients, 2000 is ideal", 4),
    "oneshot": (oneshot, "ms from process start to exit", 3),
}
PEERS = {peer.name: peer for peer in (OpenAIAgents, Agno)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"any of {', '.join(SCENARIOS)}; default all")
    parser.add_argument("--peer", choices=PEERS, default="openai-agents")
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(SCENARIOS):
        parser.error(f"no such scenario: {', '.join(unknown)}")
    peer, missed = PEERS[options.peer](), False
    for name in options.scenarios or SCENARIOS:
        measure, unit, goal = SCENARIOS[name]
        ours, theirs = asyncio.run(measure(Bdk())), asyncio.run(measure(peer))
        missed |= theirs / ours < goal
        print(
            f"{name}: bdk {ours:.1f}, {peer.name} {theirs:.1f} ({unit}): {theirs / ours:.1f}x, goal {goal}x", flush=True
        )
    sys.exit(missed)


if __name__ == "__main__":
    main()
