import pytest

from bdk.errors import ConflictError
from bdk.models import ToolResult
from bdk.testing import Reply, call
from bdk.trajectory import Trajectory
from tests.runtime.agents import TOOLS, of_type, until

TEAM = {
    "bot/subagents/clerk/instructions.md": "You are the clerk.",
    "bot/subagents/clerk/agent.py": "from bdk import Agent\nagent = Agent(description='Does chores.')\n",
    "bot/subagents/clerk/tools/kit.py": TOOLS,
}


def team(*tasks, chore):
    def respond(request):
        is_done = isinstance(request.messages[-1], ToolResult)
        if "clerk." in request.instructions:
            return Reply(f"did {request.messages[0].text}", cost_usd=1) if is_done else Reply(calls=[chore], cost_usd=1)
        if is_done or len(request.messages) > 1:
            return Reply("All done.", cost_usd=1)
        return Reply(calls=[call("delegate", subagent="clerk", task=task) for task in tasks], cost_usd=1)

    return respond


async def test_a_turn_parks_until_answered_even_across_a_restart(start):
    agent = await start([[call("refund", what="a"), call("pay", what="b"), call("refund", what="c")]])
    receipt = await agent.send()
    first, second = of_type(await agent.settle(receipt), "approval.requested")
    assert agent.effects == []
    await agent.close()

    agent = await start(["Done."])
    assert (await agent.target.session(receipt.session_id)).status == "parked"
    await agent.target.answer(receipt.session_id, second["callId"], approved=False, reason="Too much.")
    await agent.settle(receipt)
    assert agent.effects == []
    await agent.target.answer(receipt.session_id, first["callId"], approved=True)
    assert Trajectory.of(await agent.settle(receipt)).ok
    assert agent.effects == ["a", "b"]
    assert agent.heard[-1].endswith("did not run. Too much.")
    with pytest.raises(ConflictError):
        await agent.target.answer(receipt.session_id, first["callId"], approved=True)


async def test_a_new_message_withdraws_the_approval(start):
    agent = await start([call("refund", what="a"), "Fine."])
    receipt = await agent.send()
    await agent.settle(receipt)
    events = await agent.ask("Never mind.", receipt)
    assert of_type(events, "approval.resolved")[0]["approved"] is False
    assert Trajectory.of(events).final_text == "Fine."
    assert agent.effects == []


async def test_subagents_run_in_parallel_and_roll_up(start):
    agent = await start(team("x", "y", chore=call("meet")), TEAM)
    events = await agent.ask()
    assert agent.heard[2:] == ["did x", "did y"]
    assert Trajectory.of(events).cost.total_usd == 6
    inner = [each["event"] for each in of_type(events, "subagent.event")]
    assert [event["data"]["output"] for event in inner if event["type"] == "action.result"] == ["met", "met"]
    child = of_type(events, "subagent.called")[0]["sessionId"]
    assert (await agent.target.events(child))[-1].type == "session.completed"
    assert len((await agent.target.sessions()).sessions) == 1


async def test_a_subagent_spends_from_its_parents_limit(start):
    agent = await start(team("x", chore=call("echo", text="x")), TEAM, max_cost_usd=1.5)
    [failure] = of_type(await agent.ask(), "turn.failed")
    assert (failure["cost"]["totalUsd"], len(agent.model.requests)) == (2, 2)


async def test_stopping_the_parent_stops_the_subagent(start):
    agent = await start(team("x", chore=call("pay", what="a", hang=True)), TEAM)
    receipt = await agent.send()
    await until(lambda: agent.effects)
    await agent.target.stop(receipt.session_id)
    events = await agent.settle(receipt)
    assert Trajectory.of(events).cost.total_usd == 2
    assert (await agent.target.session(of_type(events, "subagent.called")[0]["sessionId"])).status == "failed"
    assert Trajectory.of(await agent.ask(to=receipt)).ok


async def test_a_subagents_approval_is_asked_of_the_parents_owner(start):
    script = team("x", chore=call("refund", what="a"))
    agent = await start(script, TEAM)
    receipt = await agent.send()
    [asked] = of_type(await agent.settle(receipt), "approval.requested")
    assert (asked["toolName"], asked["subagent"]) == ("refund", "clerk")
    await agent.close()

    agent = await start(script, TEAM)
    await agent.target.answer(receipt.session_id, asked["callId"], approved=True)
    trajectory = Trajectory.of(await agent.settle(receipt))
    assert (trajectory.ok, trajectory.cost.total_usd, agent.effects) == (True, 4, ["a"])


async def test_a_subagents_write_is_not_repeated_after_a_restart(start):
    script = team("x", chore=call("pay", what="a", hang=True))
    agent = await start(script, TEAM)
    receipt = await agent.send()
    await until(lambda: agent.effects)
    await agent.close()

    agent = await start(script, TEAM)
    await agent.host.logs.recover(receipt.session_id)
    assert Trajectory.of(await agent.settle(receipt)).ok
    assert agent.effects == ["a"]
