import asyncio
import random
import sqlite3
import zlib
from contextlib import closing, suppress
from itertools import count

import pytest

from bdk.errors import ConflictError, UnavailableError
from bdk.host import Origin
from bdk.models import ToolResult
from bdk.sessions import Send
from bdk.store import Put
from bdk.testing import Gate, Reply, call
from bdk.trajectory import Trajectory
from bdk_runtime.recovery import Recovery
from bdk_runtime.sessions.logs import MAX_RECOVERIES
from tests.runtime.agents import of_type, until


async def restart(start, agent, script):
    await agent.close()
    agent = await start(script)
    await Recovery(agent.host).sweep()
    return agent


async def test_a_started_write_is_not_run_again(start):
    agent = await start([[call("pay", what="a", hang=True), call("pay", what="b")]])
    receipt = await agent.send()
    await until(lambda: agent.effects)
    agent = await restart(start, agent, ["Checked."])
    assert Trajectory.of(await agent.settle(receipt)).ok
    assert "outcome is unknown" in agent.heard[2]
    assert agent.effects == ["a", "b"]


async def test_an_idempotent_call_is_run_again(start):
    agent = await start([call("sync")])
    receipt = await agent.send()
    await until(lambda: agent.effects)
    agent = await restart(start, agent, ["Done."])
    await agent.settle(receipt)
    assert agent.heard[-1] == "synced"


async def test_an_index_that_was_shown_is_never_used_again(start):
    agent = await start([Reply("Unstored text", gate=Gate())])
    receipt = await agent.send()
    async for seen in agent.target.stream(receipt.session_id):
        if seen.type == "message.appended":
            break
    agent.host.logs.active(receipt.session_id).failure = UnavailableError("The process is gone.")
    agent = await restart(start, agent, ["Whole."])
    rest = [event async for event in agent.target.stream(receipt.session_id, seen.index + 1, until_idle=True)]
    assert [event.type for event in rest[:3]] == ["turn.queued", "step.abandoned", "step.started"]
    assert seen.index not in [event.index for event in await agent.target.events(receipt.session_id)]


async def test_a_turn_that_keeps_killing_the_process_is_given_up(start):
    agent = await start([Reply(gate=(gate := Gate()))])
    receipt = await agent.send()
    for _ in range(MAX_RECOVERIES + 1):
        await gate.reached()
        agent = await restart(start, agent, [Reply(gate=(gate := Gate()))])
    assert "too often" in of_type(await agent.settle(receipt), "turn.failed")[0]["message"]


async def test_a_second_process_leaves_a_live_turn_alone_and_passes_requests_on(start):
    holder = await start([Reply("First", gate=(gate := Gate())), Reply("Second", gate=(later := Gate()))])
    receipt = await holder.send()
    await gate.reached()
    other = await start(["From the other."])
    await Recovery(other.host).sweep()
    with pytest.raises(ConflictError, match="stale"):
        await other.send(to=receipt, continuation_token="old")
    send = Send(message="Interrupt", session_id=receipt.session_id)
    await other.host.send(send, Origin(), Put("test", "with", 1, blob=b"\xff"))
    assert await other.host.store.blob("test", "with") == b"\xff"
    await later.reached()
    assert await other.target.stop(receipt.session_id)
    assert other.model.requests == []
    await other.ask("Yours", receipt)
    holder.model.add("Mine again.")
    await holder.ask("Back", receipt)
    assert holder.heard == ["Hi", "Interrupt", "Yours", "From the other.", "Back"]


async def test_a_failed_write_is_reported_and_the_turn_goes_on_when_the_disk_does(start, monkeypatch):
    agent = await start([Reply("Lost", gate=(gate := Gate())), "Kept."])
    receipt = await agent.send()
    await gate.reached()
    reader = asyncio.create_task(agent.settle(receipt))
    await asyncio.sleep(0)

    def full(*_):
        raise UnavailableError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(agent.host.store, "write", full)
        gate.open()
        with pytest.raises(UnavailableError, match="disk is full"):
            await reader
        with pytest.raises(UnavailableError):
            await agent.send()
    await Recovery(agent.host).sweep()
    assert Trajectory.of(await agent.settle(receipt)).final_text == "Kept."


@pytest.mark.parametrize("seed", range(6))
async def test_any_order_of_requests_and_restarts_keeps_the_promises(start, seed):
    dice, numbers = random.Random(seed), count()

    def respond(request):
        delay = dice.choice([0, 0.002])
        if isinstance(request.messages[-1], ToolResult) and dice.random() < 0.6:
            return Reply("Done.", delay=delay)
        tools = dice.choices(["pay", "refund", "nope"], k=dice.randint(1, 3))
        return Reply("On it.", [call(tool, what=f"e{next(numbers)}") for tool in tools], delay=delay)

    agent = await start(respond)
    receipt, sent = await agent.send("m"), ["m"]
    session_id = receipt.session_id
    for _ in range(40):
        await asyncio.sleep(dice.choice([0, 0, 0.001, 0.005]))
        match dice.choice(["preempt", "coalesce", "steer", "stop", "answer", "answer", "answer", "restart"]):
            case "stop":
                await agent.target.stop(session_id, drop_waiting=dice.random() < 0.5)
            case "answer":
                for approval in (await agent.target.session(session_id)).approvals[:1]:
                    with suppress(ConflictError):
                        await agent.target.answer(session_id, approval.call_id, approved=dice.random() < 0.7)
            case "restart":
                agent = await restart(start, agent, respond)
            case admission:
                sent.append(f"m{next(numbers)}")
                await agent.send(sent[-1], receipt, admission=admission)
    await agent.target.stop(session_id, drop_waiting=True)
    agent.model.add("The end.")
    await agent.ask("last", receipt)
    events = await agent.target.events(session_id)
    assert [turn.error for turn in Trajectory.of(events).turns if turn.status == "error"] == []
    assert sorted(text for text in agent.heard if text in sent) == sorted(sent)
    assert len(agent.effects) == len(set(agent.effects))
    approved = {each["callId"] for each in of_type(events, "approval.resolved") if each["approved"]}
    assert {each["callId"] for each in of_type(events, "action.started") if each["toolName"] == "refund"} <= approved


async def test_a_call_that_is_run_again_has_the_same_id(start):
    keyed = '''
import asyncio
from bdk import Context, tool

@tool(effect="idempotent")
async def charge(ctx: Context) -> None:
    """Never finish."""
    with open(ctx.host.project.root / "effects", "a") as file:
        print(ctx.call_id, file=file)
    await asyncio.sleep(3600)
'''
    agent = await start([call("charge")], {"bot/tools/keyed.py": keyed})
    receipt = await agent.send()
    await until(lambda: agent.effects)
    agent = await restart(start, agent, [])
    await until(lambda: len(agent.effects) == 2)
    [requested] = of_type(await agent.target.events(receipt.session_id), "actions.requested")
    assert agent.effects == [requested["calls"][0]["callId"]] * 2


async def test_a_log_that_cannot_be_folded_does_not_keep_the_others_from_going_on(start, caplog):
    agent = await start(lambda _: Reply(gate=Gate()))
    damaged, sound = await agent.send(), await agent.send()
    await until(lambda: len(agent.model.requests) == 2)
    await agent.close()
    with closing(sqlite3.connect(agent.host.state_dir / "state.db")) as db, db:
        damage = """UPDATE chunks SET lines = CAST(replace(lines, '"text"', '"t"') AS BLOB) WHERE session_id = ?"""
        db.execute(damage, [damaged.session_id])
        db.create_function("checksum", 1, zlib.crc32)
        db.execute("UPDATE chunks SET crc32 = checksum(lines)")
    agent = await restart(start, agent, ["Done."])
    assert Trajectory.of(await agent.settle(sound)).ok
    assert f"Cannot recover session {damaged.session_id}" in caplog.text
