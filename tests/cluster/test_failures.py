"""Three replicas under load lose one, freeze another, and go through a crash each of PostgreSQL and Temporal."""

import asyncio
import json
import random
import signal
import time
from collections import Counter
from contextlib import ExitStack

import httpx
import pytest

from bdk.testing import ScriptedModel, serve, write_project
from tests.cluster.peers import PASSWORD
from tests.durability.test_sigkill import AGENT, Clients, check, eventually, respond

pytestmark = pytest.mark.heavy

EXTRAS = {
    "bot/tools/hang.py": '''
import asyncio
from bdk import Context, tool
from lib.ledger import write

@tool
async def hang(id: str, ctx: Context) -> str:
    """Never ends."""
    write(ctx, f"hang:{id}")
    await asyncio.sleep(3600)
''',
    "bot/schedules/tick.py": """
import time
from bdk.timers import schedule
from lib.ledger import write

@schedule("* * * * *")
def tick(ctx):
    write(ctx, f"tick:{int(time.time() // 60)}")
""",
}


class Balanced(Clients):
    """Behind a load balancer that sends each request to any replica that it believes to be up."""

    def __init__(self, http, urls):
        super().__init__(http)
        self.urls, self._dice = urls, random.Random(1)

    async def request(self, method, path, allowed=(), **options):
        while True:
            try:
                response = await self.http.request(method, self._dice.choice(self.urls) + path, **options)
                if response.status_code != 503:
                    assert response.is_success or response.status_code in allowed, response.text
                    return response
            except httpx.TransportError:
                pass
            await asyncio.sleep(0.05)

    async def settle(self, session_id, dice):
        await asyncio.sleep(0 if self.is_done else 1)  # Keeps the sessions few enough to check them all.
        return await super().settle(session_id, dice)

    async def follow(self, session_id):
        """Resume the stream, on any replica, until its turn completes."""
        events = []
        while not any(event["type"] == "turn.completed" for event in events):
            params = {"startIndex": events[-1]["index"] + 1 if events else 0}
            try:
                address = f"{self._dice.choice(self.urls)}/v1/session/{session_id}/stream"
                async with self.http.stream("GET", address, params=params | {"until": "idle"}, timeout=2) as stream:
                    async for line in stream.aiter_lines():
                        if line and "index" in (event := json.loads(line)):
                            events.append(event)  # noqa: PERF401 (what came before a cut must be kept)
            except httpx.TransportError:
                await asyncio.sleep(0.05)
        return events


async def orphan(clients, replica, blow, ledger, key):
    """Strike a replica in the middle of a write tool. Returns the seconds until another has finished the turn."""

    async def not_started():
        return not ledger.exists() or f"hang:{key}" not in ledger.read_text()

    sent = await clients.http.post(f"{replica.url}/v1/session", json={"message": f"hang {key}"})
    session_id = sent.json()["sessionId"]
    following = asyncio.create_task(clients.follow(session_id))
    await eventually(not_started)
    replica.process.send_signal(blow)
    struck = time.monotonic()
    clients.urls.remove(replica.url)
    followed = await following
    took = time.monotonic() - struck
    stored = (await clients.request("GET", f"/v1/session/{session_id}/events?format=json")).json()["events"]
    assert [event for event in stored if event not in followed and event["index"] <= followed[-1]["index"]] == []
    assert [event["index"] for event in followed] == sorted({event["index"] for event in followed})
    assert "outcome is unknown" in next(e["data"]["output"] for e in stored if e["type"] == "action.result")
    return took


async def leaders(http, replicas):
    return [each for each in replicas if (await http.get(f"{each.url}/v1/health")).json()["leased"]]


@pytest.mark.timeout(400)
async def test_nothing_is_lost_or_repeated(tmp_path, url, postgres, temporal):
    project, dice = write_project(tmp_path / "failing", AGENT | EXTRAS), random.Random(1)
    ledger = project / "ledger"
    with ScriptedModel(respond).serve() as model, ExitStack() as stack:
        env = model.env | {"BDK_STORE": url, "BDK_TEMPORAL": temporal.address}
        replicas = [stack.enter_context(serve(project, "--state-root", tmp_path / name, env=env)) for name in "abc"]
        async with httpx.AsyncClient(timeout=15) as http:

            async def one_leader(among):
                async def missing():
                    return len(await leaders(http, among)) != 1

                await eventually(missing)
                return (await leaders(http, among))[0]

            clients = Balanced(http, [each.url for each in replicas])
            load = asyncio.gather(*(clients.work(random.Random(dice.random())) for _ in range(4)))

            killed = await one_leader(replicas)
            after_kill = await orphan(clients, killed, signal.SIGKILL, ledger, "killed")
            left = [each for each in replicas if each is not killed]

            frozen = await one_leader(left)
            stack.callback(frozen.process.send_signal, signal.SIGCONT)
            after_freeze = await orphan(clients, frozen, signal.SIGSTOP, ledger, "frozen")
            frozen.process.send_signal(signal.SIGCONT)
            clients.urls.append(frozen.url)
            await asyncio.sleep(3)

            await asyncio.to_thread(postgres.restart, 1)
            await asyncio.sleep(2)
            await asyncio.to_thread(temporal.stop)
            try:
                outage = asyncio.create_task(asyncio.sleep(5))
                assert (await clients.settle(await clients.send(None, "say"), dice))[-2]["type"] == "turn.completed"
                await outage
            finally:
                await asyncio.to_thread(temporal.start)
            await asyncio.sleep(10)

            clients.is_done = True
            await load
            await check(clients, ledger, dice)
            await one_leader(left)

            async def no_tick():
                return "tick:" not in ledger.read_text()

            await eventually(no_tick)
        print(f"Orphans were done {after_kill:.1f} s after SIGKILL and {after_freeze:.1f} s after SIGSTOP.")
        once = Counter(line for line in ledger.read_text().split() if line.startswith(("hang:", "tick:")))
        assert set(once.values()) == {1}
        assert "presumed dead" in frozen.stderr
        for replica in replicas:
            assert "Traceback" not in replica.stderr, replica.stderr
            assert PASSWORD not in replica.stderr
