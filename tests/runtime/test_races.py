"""Requests that land in the same pass of the event loop, and parts that fail at the worst moment."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from bdk.errors import ConflictError, UnavailableError
from bdk.host import Origin
from bdk.sessions import Send
from bdk.store import StaleWriteError
from bdk.testing import Gate, Reply, call
from bdk.trajectory import Trajectory
from bdk_runtime.ephemeral import open_target
from bdk_runtime.recovery import Recovery
from bdk_runtime.sessions import logs
from bdk_runtime.sessions.ending import fail_turn
from tests.runtime.agents import TOOLS, of_type, until

THREAD = Origin(channel="chat", conversation="t1")
CLERK = {
    "bot/subagents/clerk/instructions.md": "Refund.",
    "bot/subagents/clerk/agent.py": "from bdk import Agent\nagent = Agent(description='Refunds.')\n",
    "bot/subagents/clerk/tools/kit.py": TOOLS,
}


async def outcome(agent, receipt):
    async with asyncio.timeout(30):
        return Trajectory.of(await agent.settle(receipt))


async def test_a_model_that_fails_as_it_is_interrupted_leaves_one_task_on_the_next_turn(start, monkeypatch):
    agent = await start([Reply(gate=(gate := Gate())), call("pay", what="a"), "Paid."])
    respond = agent.model.respond

    async def untidy(request, deltas):
        try:
            return await respond(request, deltas)
        except asyncio.CancelledError:
            raise OSError("The connection would not close.") from None

    monkeypatch.setattr(agent.model, "respond", untidy)
    first = await agent.send()
    await gate.reached()
    events = await agent.settle(second := await agent.send("Pay", first))
    own = [event for event in events if event.turn_id == second.turn_id]
    assert [step["step"] for step in of_type(own, "step.started")] == [1, 2]
    assert agent.effects == ["a"]


@pytest.mark.parametrize("leak", [asyncio.CancelledError(), BaseExceptionGroup("", [asyncio.CancelledError()])])
async def test_a_cancellation_that_leaks_from_a_model_fails_the_turn(start, monkeypatch, leak):
    async def leaky(*_):
        raise leak

    agent = await start()
    monkeypatch.setattr(agent.model, "respond", leaky)
    assert [turn.status for turn in (await outcome(agent, await agent.send())).turns] == ["error"]


@pytest.mark.parametrize("passes", range(4))
async def test_a_message_that_races_a_deletion_does_not_block_the_conversation(start, passes):
    agent = await start(lambda request: "Yes." if request.messages[-1].text == "Again" else Reply(gate=Gate()))
    first = await agent.host.send(Send(message="Hi"), THREAD)
    await until(lambda: agent.model.requests)
    deletion = asyncio.create_task(agent.target.delete(first.session_id))
    for _ in range(passes):
        await asyncio.sleep(0)
    await agent.host.send(Send(message="Meanwhile"), THREAD)
    await deletion
    assert (await outcome(agent, await agent.host.send(Send(message="Again"), THREAD))).final_text == "Yes."


async def test_a_deleted_conversation_does_not_come_back_from_another_processs_memory(start):
    one, other = await start(lambda _: "Yes."), await start(lambda _: "Yes.")
    await asyncio.gather(one.ask(), other.ask())  # Warm, both write the conversation in as many steps.
    await one.settle(first := await one.host.send(Send(message="Secret"), THREAD))
    await other.target.delete(first.session_id)
    await other.settle(await other.host.send(Send(message="Afresh"), THREAD))
    await one.settle(await one.host.send(Send(message="More"), THREAD))
    assert one.heard == ["Afresh", "Yes.", "More"]


async def test_a_server_without_the_lease_goes_on_after_its_own_failed_write(start, monkeypatch):
    monkeypatch.setattr(logs, "RETRY_SECONDS", 0.01)
    agent = await start([Reply("Lost", gate=(gate := Gate())), "Kept."])
    receipt = await agent.send()
    await gate.reached()

    def full(*_):
        raise UnavailableError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(agent.host.store, "write", full)
        gate.open()
        await until(lambda: not agent.host.logs.active(receipt.session_id))
    assert (await outcome(agent, receipt)).final_text == "Kept."


async def test_a_local_command_does_not_cancel_a_turn_that_waits_for_its_server(start, tmp_path, monkeypatch):
    agent = await start([Reply(gate=(gate := Gate()))])
    receipt = await agent.send()
    await gate.reached()
    await agent.close()
    monkeypatch.setenv("BDK_MODEL", "nowhere/none")
    async with open_target({"dir": tmp_path}) as target:
        with pytest.raises(ConflictError, match="cut off"):
            await target.call_tool("echo", {"text": "x"}, session_id=receipt.session_id)
        with pytest.raises(ConflictError, match="stale"):
            await target.send(Send(message="Hi", session_id=receipt.session_id, continuation_token="old"))
    agent = await start(["Done."])
    await Recovery(agent.host).sweep()
    assert (await outcome(agent, receipt)).final_text == "Done."


async def test_a_process_that_loses_one_write_loses_those_behind_it(start):
    """Its second write names the very version that the winner has just made."""
    winner, loser = await start(lambda _: "Yes."), await start(lambda _: "Yes.")
    receipt = await winner.send()
    await winner.settle(receipt)
    won, lost = [await agent.host.logs.open(receipt.session_id) for agent in (winner, loser)]
    won.append("custom.won", {})
    await won.stored()
    for _ in range(2):
        lost.append("custom.lost", {})
        await asyncio.sleep(0)
    with pytest.raises(StaleWriteError):
        await lost.stored()
    await loser.close()
    assert (await winner.target.events(receipt.session_id))[-1].type == "custom.won"


async def test_a_refused_interruption_leaves_the_subagent_alone(start):
    winner = await start(
        [call("delegate", subagent="clerk", task="Go"), call("refund", what="a"), "Paid.", "Ok."], CLERK
    )
    loser = await start(files=CLERK)
    await winner.settle(receipt := await winner.send())
    stale = await loser.host.logs.open(receipt.session_id)
    await winner.target.call_tool("echo", {"text": "x"}, session_id=receipt.session_id)
    fail_turn(stale, "cancelled", "Too late.")
    with pytest.raises(StaleWriteError):
        await stale.stored()
    (approval,) = (await winner.target.session(receipt.session_id)).approvals
    await winner.target.answer(receipt.session_id, approval.call_id, approved=True)
    await outcome(winner, receipt)
    assert (winner.heard[-1], winner.effects) == ("Paid.", ["a"])


async def test_a_turn_stopped_as_it_calls_a_subagent_starts_none(start):
    agent = await start([call("delegate", subagent="clerk", task="Go"), Reply(gate=Gate())], CLERK)
    stops = []

    def stop_at_the_call(_, event):
        if event.type == "subagent.called":
            # Before the waiting call wakes, as a request in the same pass would.
            log = agent.host.logs.active(event.session_id)
            stops.append(agent.host.desk._intake._stop(log, drop_waiting=True))

    with agent.host.watch(stop_at_the_call):
        await agent.ask()
    await agent.host.store.write()
    assert (stops, await agent.host.store.held_sessions()) == ([True], [])


async def test_deleting_a_resting_session_does_not_read_its_log(start, monkeypatch):
    writer = await start(lambda _: "Yes.")
    first, _ = await writer.ask(), await writer.ask()
    agent = await start()
    monkeypatch.delattr(type(agent.host.store), "events")
    await agent.target.delete(first[0].session_id)
    assert await agent.target.prune(datetime.now(UTC) + timedelta(days=1)) == 1
