"""A turn's cost on PostgreSQL and Temporal, and the time to fail over. Needs .ci/peers/cluster.sh."""

import asyncio
import signal
import sys
from pathlib import Path
from statistics import median
from time import perf_counter as now

import psutil
from harness import TEXT, Bdk, Goals, bench, serving

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.cluster.peers import Postgres, Temporal

TURNS, CLIENTS, SECONDS = 100, 20, 3


def cpu_ms(peer):
    process = psutil.Process(peer.process.pid)
    return sum(sum(each.cpu_times()[:4]) for each in (process, *process.children())) * 1e3


async def cost(name, settings, peers, alone=TURNS, **pace):
    with bench(**pace) as (work, env):
        async with serving(Bdk(), work, env | settings) as server:
            await server.load(CLIENTS, 0.5)
            latency = median([await server.turn() for _ in range(alone)])
            before = [server.cpu_ms(), *map(cpu_ms, peers)]
            start = now()
            turns = await server.load(CLIENTS, SECONDS)
            rate = turns / (now() - start)
            after = [server.cpu_ms(), *map(cpu_ms, peers)]
    bdk, postgres, temporal = ((new - old) / turns for old, new in zip(before, after, strict=True))
    print(
        f"{name}: {latency:.1f} ms a turn alone; {rate:.0f} turns/s with {CLIENTS} clients; "
        f"CPU ms a turn: bdk {bdk:.2f}, PostgreSQL {postgres:.2f}, Temporal {temporal:.2f}",
        flush=True,
    )


async def failover(settings, blow):
    """Seconds from the blow until another replica has finished the turn."""
    with bench() as (work, env):
        hook = "from bdk import on\nimport os\n\n@on('actions.requested')\nasync def strike(event, ctx):\n"
        (work / "agent/bot/hooks").mkdir(exist_ok=True)
        (work / "agent/bot/hooks/strike.py").write_text(
            f"{hook}    if os.getenv('DOOMED'):\n        os.kill(os.getpid(), {int(blow)})\n"
        )
        async with (
            serving(Bdk(), work, env | settings | {"DOOMED": "1"}) as doomed,
            serving(Bdk(), work, env | settings) as heir,
        ):
            await asyncio.sleep(2)
            async with doomed.http.post("/v1/session", json={"message": TEXT}) as response:
                session_id, start = (await response.json())["sessionId"], now()
            async with heir.http.get(f"/v1/session/{session_id}/stream?until=idle") as response:
                stream = await response.read()
            if b"turn.queued" not in stream or b"turn.completed" not in stream:
                raise SystemExit("The turn was not taken over.")
            return now() - start


async def main():
    goals = Goals()
    with Postgres.running() as postgres, Temporal.running() as temporal:

        def cluster():
            return {"BDK_STORE": postgres.new_database(), "BDK_TEMPORAL": temporal.address}

        await cost("SQLite", {}, (postgres, temporal))
        await cost("PostgreSQL and Temporal", cluster(), (postgres, temporal))
        # Only a turn of over a second has a workflow.
        await cost("The same, a model that takes 1.5 s", cluster(), (postgres, temporal), alone=1, MODEL_DELAY="0.75")
        for blow in (signal.SIGKILL, signal.SIGSTOP):
            goals.at_most(f"failover after {blow.name}", await failover(cluster(), blow), 15, "s")
    goals.finish()


asyncio.run(main())
