"""Two holders of one state take requests at once, and restart, in an order that a seed picks."""

import asyncio
import random
from contextlib import AsyncExitStack
from itertools import count

import pytest

from bdk.errors import ConflictError, NotFoundError
from bdk.host import Origin
from bdk.models import ToolResult
from bdk.sessions import Send
from bdk.testing import Reply, ScriptedModel, call, write_project
from bdk.trajectory import Trajectory
from bdk_runtime.host import open_agent
from bdk_runtime.recovery import Recovery
from bdk_runtime.sessions import reading, relay
from tests.runtime.agents import TOOLS, Running, of_type

AGENT = {
    "bot/instructions.md": "Be brief.",
    "bot/agent.py": "from bdk import Agent\nagent = Agent(max_running_turns=2)\n",
    "bot/tools/kit.py": TOOLS,
    "bot/subagents/clerk/instructions.md": "Help.",
    "bot/subagents/clerk/agent.py": "from bdk import Agent\nagent = Agent(description='Pays.')\n",
    "bot/subagents/clerk/tools/kit.py": TOOLS,
}
DELETED, KEPT = "deleted", ("first", "second")
MOVES = ["preempt", "coalesce", "steer", "stop", "answer", "answer", "answer", "delete", "call"]
LOST_RACES = ("unknown_session", "approval_settled", "unknown_approval", "session_busy")


class Pair:
    def __init__(self, root, seed):
        self.root, self.dice, self.numbers = root, random.Random(seed), count()
        self.agents = []
        self.sent = {name: [] for name in (DELETED, *KEPT)}

    def respond(self, request):
        dice, last = self.dice, request.messages[-1]
        delay = dice.choice([0, 0.002, 0.01])
        if last.text == "last":
            return "End."
        if isinstance(last, ToolResult) and dice.random() < 0.75:
            return Reply("Done.", delay=delay)
        calls = [call(name, what=f"e{next(self.numbers)}") for name in ("pay", "pay", "refund")]
        if any(tool.name == "delegate" for tool in request.tools):
            calls += [call("delegate", subagent="clerk", task=f"t{next(self.numbers)}") for _ in range(3)]
        return Reply("On it.", dice.sample(calls, dice.randint(1, 2)), delay=delay)

    async def start(self):
        stack, model = AsyncExitStack(), ScriptedModel(self.respond)
        host = await stack.enter_async_context(open_agent(self.root, model=model))
        self.agents.append(Running(host, model, stack.aclose))

    async def restart_one(self):
        await self.agents.pop(self.dice.randrange(2)).close()
        await self.start()
        await asyncio.gather(*(Recovery(agent.host).sweep() for agent in self.agents))

    async def send(self, agent, name, message, **options):
        receipt = await agent.host.send(Send(message=message, **options), Origin(channel="chat", conversation=name))
        self.sent[name].append(message)
        return receipt

    async def play(self):
        for _ in range(8):
            await asyncio.sleep(self.dice.choice([0, 0, 0.001, 0.005]))
            try:
                await self.move(*map(self.dice.choice, (self.agents, list(self.sent), MOVES)))
            except (ConflictError, NotFoundError) as error:
                if error.code not in LOST_RACES:
                    raise

    async def move(self, agent, name, kind):
        target, session_id = agent.target, agent.host.session_id("chat", name)
        match kind:
            case "stop":
                await target.stop(session_id, drop_waiting=self.dice.random() < 0.5)
            case "delete":
                await target.delete(agent.host.session_id("chat", DELETED))
            case "call":
                await target.call_tool("echo", {"text": "x"}, session_id=session_id)
            case "answer":
                for approval in (await target.session(session_id)).approvals[:1]:
                    await target.answer(session_id, approval.call_id, approved=True)
            case admission:
                await self.send(agent, name, f"m{next(self.numbers)}", admission=admission)


@pytest.mark.parametrize("seed", range(4))
async def test_no_message_is_lost_and_no_effect_repeats(tmp_path, monkeypatch, seed):
    for module, name in ((relay, "LISTEN_SECONDS"), (relay, "POLL_SECONDS"), (reading, "POLL_RUNNING")):
        monkeypatch.setattr(module, name, 0.003)
    pair = Pair(write_project(tmp_path, AGENT), seed)
    await pair.start()
    await pair.start()
    try:
        for _ in range(3):
            await asyncio.gather(pair.play(), pair.play(), pair.play())
            await pair.restart_one()
        for name, sent in pair.sent.items():
            agent = pair.dice.choice(pair.agents)
            receipt = await pair.send(agent, name, "last")
            assert Trajectory.of(await agent.settle(receipt)).final_text == "End."
            events = await agent.target.events(receipt.session_id)
            assert [event.index for event in events] == sorted({event.index for event in events})
            assert [turn.error for turn in Trajectory.of(events).turns if turn.status == "error"] == []
            failed = [each["output"] for each in of_type(events, "action.result") if each["isError"]]
            assert [each for each in failed if not each.startswith(("The turn ended", "The process ended"))] == []
            if name in KEPT:
                assert sorted(each["text"] for each in of_type(events, "message.received")) == sorted(sent)
        assert len(agent.effects) == len(set(agent.effects))
        assert await agent.host.store.held_sessions() == []
    finally:
        for agent in pair.agents:
            await agent.close()
