"""Kills a server under load at random points. BDK_TEST_KILLS and BDK_TEST_SEED give the long form."""

import asyncio
import json
import os
import random
from collections import Counter
from itertools import count

import httpx
import pytest

from bdk.models import ToolResult, UserMessage
from bdk.testing import Reply, ScriptedModel, call, serve, write_project

KILLS = int(os.environ.get("BDK_TEST_KILLS", "6"))
SEED = int(os.environ.get("BDK_TEST_SEED", "1"))
CLIENTS = 6

AGENT = {
    "bot/instructions.md": "Do as told.",
    "bot/agent.py": "from bdk import Agent\nagent = Agent(model='openai/scripted')\n",
    "bot/lib/ledger.py": """
def ledger(ctx):
    return ctx.host.project.root / "ledger"

def write(ctx, entry):
    with ledger(ctx).open("a") as file:
        file.write(entry + "\\n")
""",
    "bot/tools/effects.py": '''
import asyncio
from bdk import Context, tool
from lib.ledger import write

@tool
async def pay(id: str, ctx: Context) -> str:
    """Pay."""
    write(ctx, f"pay:{id}")
    await asyncio.sleep(0.02)
    return "paid"

@tool(needs_approval=True)
async def refund(id: str, ctx: Context) -> str:
    """Refund."""
    write(ctx, f"refund:{id}")
    await asyncio.sleep(0.02)
    return "refunded"

@tool
async def remind(id: str, ctx: Context) -> str:
    """Remind."""
    await ctx.reminders.set(f"woken {id}", delay=1)
    write(ctx, f"remind:{id}")
    return "set"
''',
    "bot/channels/desk.py": """
import asyncio
from bdk.channels import Caps
from bdk_channels import CustomChannel
from lib.ledger import ledger, write

channel = CustomChannel(caps=Caps(per_conversation=None, per_day=None))

@channel.on_post("/")
async def receive(request):
    return request.json()["message"]

@channel.on_reply
async def reply(part, ctx):
    write(ctx, f"reply:{part.text.split()[-1]}:{part.marker}")
    await asyncio.sleep(0.02)

@channel.on_find
async def find(part, ctx):
    return part.marker in ledger(ctx).read_text()
""",
}


def respond(request):
    """Each message ends in `tool id`. The scripted model refuses a history that a strict provider would."""
    tool, key = next(m.text for m in reversed(request.messages) if isinstance(m, UserMessage)).split()[-2:]
    if isinstance(request.messages[-1], ToolResult) or tool in ("woken", "say"):
        return Reply(f"All done with {key}", delay=0.01)
    return Reply("On it.", [call(tool, id=key)], delay=0.01)


class Clients:
    """They outlive the servers, and repeat a request until one answers it."""

    def __init__(self, http):
        self.http, self.url, self.is_done = http, None, False
        self.sessions, self.delivered, self.approved = {}, [], set()
        self._keys = count()

    async def request(self, method, path, allowed=(), **options):
        while True:
            try:
                response = await self.http.request(method, self.url + path, **options)
            except httpx.TransportError:
                await asyncio.sleep(0.05)
            else:
                assert response.is_success or response.status_code in allowed, response.text
                return response

    async def send(self, session_id, tool, admission="coalesce"):
        key = f"k{next(self._keys)}"
        path = f"/v1/session/{session_id}" if session_id else "/v1/session"
        body = {"message": f"{tool} {key}"} | ({"admission": admission} if session_id else {})
        receipt = (await self.request("POST", path, json=body, headers={"Idempotency-Key": key})).json()
        self.sessions.setdefault(receipt["sessionId"], []).append(body["message"])
        return receipt["sessionId"]

    async def settle(self, session_id, dice):
        """Follow the session until it is idle, answering its approvals. Returns its events."""
        path = f"/v1/session/{session_id}"
        while True:
            stream = await self.request("GET", f"{path}/stream", params={"until": "idle"})
            events = [json.loads(line) for line in stream.text.splitlines() if line]
            asked = {e["data"]["callId"]: e["data"]["args"]["id"] for e in events if e["type"] == "approval.requested"}
            waiting = asked.keys() - {e["data"]["callId"] for e in events if e["type"] == "approval.resolved"}
            if not waiting:
                return events
            for call_id in waiting:
                if approved := dice.random() < 0.7:
                    self.approved.add(asked[call_id])
                await self.request("POST", f"{path}/approvals/{call_id}", [409], json={"approved": approved})

    async def work(self, dice):
        while not self.is_done:
            if dice.random() < 0.25:
                key = f"k{next(self._keys)}"
                options = {"json": {"message": f"pay {key}"}, "headers": {"Idempotency-Key": key}}
                await self.request("POST", "/v1/channels/desk", **options)
                self.delivered.append(key)
            session_id = None
            for _ in range(dice.randint(1, 3)):
                tool, admission = (
                    dice.choice(["pay", "refund", "remind"]),
                    dice.choice(["preempt", "coalesce", "steer"]),
                )
                session_id = await self.send(session_id, tool, admission)
                await asyncio.sleep(dice.random() * 0.05)
            await self.settle(session_id, dice)


async def eventually(read_missing):
    for _ in range(300):
        if not (missing := await read_missing()):
            return
        await asyncio.sleep(0.2)
    assert not missing


async def check(clients, ledger, dice):
    def entries(kind):
        return [line.split(":")[1] for line in ledger.read_text().split() if line.startswith(f"{kind}:")]

    async def unanswered():
        return set(clients.delivered) - set(entries("reply"))

    await eventually(unanswered)
    reminded = set(entries("remind"))
    for session_id, sent in clients.sessions.items():
        wakes = [f"woken {key}" for message in sent if (key := message.split()[1]) in reminded]

        async def lost(session_id=session_id, expected=(*sent, *wakes)):
            events = await clients.settle(session_id, dice)
            received = Counter(e["data"]["text"].rpartition("] ")[2] for e in events if e["type"] == "message.received")
            assert max(received.values()) == 1
            return set(expected) - set(received)

        await eventually(lost)
        await clients.send(session_id, "say")
        events = await clients.settle(session_id, dice)
        assert events[-2]["type"] == "turn.completed"
        assert [e["data"] for e in events if e["type"] == "turn.failed" and e["data"]["status"] == "error"] == []
        assert [e["index"] for e in events] == sorted({e["index"] for e in events})
    for kind in ("pay", "refund", "remind", "reply"):
        assert entries(kind)
        assert [key for key, times in Counter(entries(kind)).items() if times > 1] == []
    assert set(entries("refund")) <= clients.approved
    print(f"{KILLS} kills, {len(clients.sessions)} sessions, {len(ledger.read_text().split())} side effects")


@pytest.mark.heavy
@pytest.mark.timeout(120 + KILLS * 10)
async def test_nothing_is_lost_or_repeated(tmp_path):
    project, dice = write_project(tmp_path, AGENT), random.Random(SEED)
    with ScriptedModel(respond).serve() as model:
        async with httpx.AsyncClient(timeout=60) as http:
            clients, load = Clients(http), None
            for life in range(KILLS + 1):
                with serve(project, env=model.env) as server:
                    clients.url = server.url
                    load = load or asyncio.gather(*(clients.work(random.Random(dice.random())) for _ in range(CLIENTS)))
                    if life < KILLS:
                        await asyncio.sleep(dice.uniform(0.05, 0.8))
                        server.process.kill()
                    else:
                        while len(clients.sessions) < 40 and not load.done():  # A slow machine gets less done.
                            await asyncio.sleep(0.1)
                        clients.is_done = True
                        await load
                        await check(clients, project / "ledger", dice)
                    assert "Traceback" not in server.stderr
