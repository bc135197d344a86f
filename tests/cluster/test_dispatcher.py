"""What only the Temporal dispatcher does, with replicas in this process."""

import asyncio
from contextlib import AsyncExitStack

import pytest
from temporalio.client import Client
from temporalio.service import RPCError

from bdk.engines import Engine
from bdk.errors import ConflictError
from bdk.models import AssistantMessage, ModelReply
from bdk.testing import Gate, Reply, ScriptedModel, call, write_project
from bdk_cluster.postgres.store import open_store
from bdk_runtime.host import open_host
from bdk_runtime.loading.loader import load_project
from tests.runtime.agents import Running, of_type, until

pytestmark = pytest.mark.heavy

AGENT = {
    "bot/instructions.md": "Be brief.",
    "bot/agent.py": "from bdk import Agent\nagent = Agent(max_running_turns=1)\n",
    "bot/tools/late.py": '''
import time
from bdk import Context, tool

@tool
def late(ctx: Context) -> None:
    """Write once the replica has another name."""
    effects, name = ctx.host.project.root / "effects", ctx.host.store.process
    effects.write_text("begun")
    for _ in range(3000):
        time.sleep(0.01 * (ctx.host.store.process == name))
    try:
        ctx.wait(ctx.kv.set("k", 1))
    except Exception as error:
        effects.write_text(f"begun {error.code}")
    else:
        effects.write_text("begun taken")
''',
}


@pytest.fixture
async def replica(tmp_path, url, temporal):
    project = load_project(write_project(tmp_path / "agent", AGENT))
    options, hosts = {"agent": tmp_path.name, "store": url, "temporal": temporal.address}, []
    async with AsyncExitStack() as stack:

        async def replica(script=(), model=None):
            model, own = model or ScriptedModel(script), await stack.enter_async_context(AsyncExitStack())
            opening = open_host(project, tmp_path / str(len(hosts)), options=options, model=model)
            hosts.append(await own.enter_async_context(opening))
            return Running(hosts[-1], model, own.aclose)

        yield replica


async def workflow_of(agent, receipt, temporal):
    client = await Client.connect(temporal.address)
    return client.get_workflow_handle(f"{agent.host.store.schema}/{receipt.session_id}")


async def test_a_brief_turn_gets_no_workflow(replica, temporal, monkeypatch):
    monkeypatch.setattr("bdk_cluster.temporal.dispatcher.BRIEF_SECONDS", 3600)
    agent = await replica(["Done."])
    receipt = await agent.send()
    assert of_type(await agent.settle(receipt), "turn.completed")
    with pytest.raises(RPCError, match="not found"):
        await (await workflow_of(agent, receipt, temporal)).describe()


async def test_a_longer_turn_is_stopped_with_its_workflow(replica, temporal):
    agent = await replica([Reply("1", gate=Gate())])
    receipt = await agent.send()
    await until(lambda: agent.host.logs.dispatcher._driven)
    await (await workflow_of(agent, receipt, temporal)).cancel()
    assert of_type(await agent.settle(receipt), "turn.failed")[0]["status"] == "cancelled"


async def test_a_full_replica_hands_a_session_to_one_with_room(replica, temporal):
    full = await replica([Reply("Busy", gate=(gate := Gate()))])
    await full.send()
    await gate.reached()
    receipt = await full.send("first")
    for more in range(10):  # More than a turn may be cut off.
        await full.send(str(more), receipt, admission="coalesce")
    idle = await replica(["From the other."])
    assert of_type(await full.settle(receipt), "turn.completed")[0]["text"] == "From the other."
    assert idle.heard == ["first", *"0123456789"]
    await (await workflow_of(full, receipt, temporal)).result()


async def test_a_queued_session_can_be_stopped(replica):
    agent = await replica([Reply("Busy", gate=(gate := Gate()))])
    await agent.send()
    receipt = await agent.send()
    await until(lambda: not agent.host.logs.active(receipt.session_id))
    assert await agent.target.stop(receipt.session_id, drop_waiting=True)
    assert of_type(await agent.settle(receipt), "turn.failed")[0]["status"] == "cancelled"
    await gate.reached()


async def test_a_fenced_replicas_turn_goes_on_and_its_plain_tool_writes_nothing(replica):
    agent = await replica([call("late"), "Checked."])
    receipt = await agent.send()
    await until(lambda: agent.effects)
    await agent.host.store.membership.fence(agent.host.store.process)
    await until(lambda: len(agent.effects) == 2)
    assert agent.effects[1] == "replica_fenced"
    assert of_type(await agent.settle(receipt), "turn.completed")[0]["text"] == "Checked."


class Scribe(Engine):
    """Adds a file to the workspace in each turn, and names those that it found."""

    tools = ()

    def join(self, turn_id, context):
        self.context = context
        return self

    async def respond(self, request, deltas):
        found = sorted(path.name for path in self.context.workspace.iterdir())
        (self.context.workspace / f"f{len(found)}").touch()
        return ModelReply(message=AssistantMessage(text=f"Found {found}"))

    async def aclose(self):
        pass


async def test_an_engines_files_follow_the_session(replica):
    one, other = await replica(model=Scribe()), await replica(model=Scribe())
    await one.settle(receipt := await one.send())
    answers = [of_type(await each.ask("Again", receipt), "turn.completed")[0]["text"] for each in (other, one)]
    assert answers == ["Found ['f0']", "Found ['f0', 'f1']"]


async def test_temporal_gives_the_lease_to_one_replica_at_a_time(replica, url, tmp_path):
    async def lead(agent):
        while not await agent.host.store.try_lease():
            await asyncio.sleep(0.1)

    first, second = await replica(), await replica()
    await lead(first)
    assert not await second.host.store.try_lease()
    with pytest.raises(ConflictError, match="with --temporal"):
        await open_store(url, {"agent": tmp_path.name}).__aenter__()
    await first.close()
    assert not await second.host.store.is_alive(first.host.store.process)
    await lead(second)
