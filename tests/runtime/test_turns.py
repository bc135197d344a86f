import json
from datetime import UTC, datetime

import pytest

from bdk.models import ModelError, ToolCall
from bdk.testing import Reply, call
from bdk.trajectory import Trajectory
from bdk.usage import Usage
from tests.runtime.agents import of_type


async def test_a_turn_with_a_tool_call(start):
    agent = await start([call("echo", text="ping"), Reply("It said ping.", reasoning="Hm.", cost_usd=0.5)])
    events = await agent.ask()
    assert [event.type for event in events] == [
        *("session.started", "message.received", "turn.started"),
        *("step.started", "actions.requested", "step.completed", "action.result", "actions.completed"),
        *("step.started", "reasoning.appended", "message.appended", "reasoning.completed", "message.completed"),
        *("step.completed", "turn.completed", "session.waiting"),
    ]
    assert [event.index for event in events] == list(range(16))
    assert agent.heard == ["Hi", "", "ping"]
    assert await agent.target.events(events[0].session_id) == events
    trajectory = Trajectory.of(events)
    assert (trajectory.ok, trajectory.final_text, trajectory.usage) == (True, "It said ping.", Usage(20, 10))
    assert trajectory.cost.total_usd is None  # The first step had no price.
    prompt = await agent.host.store.get("prompts", of_type(events, "step.started")[0]["promptId"])
    assert prompt.value["instructions"] == agent.model.requests[0].instructions


async def test_reads_run_together_off_the_loop_and_writes_in_order(start):
    agent = await start([[call("meet"), call("meet"), call("pay", what="a"), call("pay", what="b")], "Done."])
    await agent.ask()
    assert agent.heard[2:] == ["met", "met", '{"paid":"a"}', '{"paid":"b"}']
    assert agent.effects == ["a", "b"]


@pytest.mark.parametrize(
    ("bad_call", "told"),
    [
        (call("ecko", text="x"), "no tool 'ecko'. The nearest are: echo"),
        (call("echo"), "missing required field `text`"),
        (call("echo", "{not json"), "must be a JSON object"),
        (call("refund", what=3), "Invalid arguments"),
        (call("misbehave", how="raise"), "KeyError: 'lost'"),
        (call("misbehave", how="refuse"), "No such order."),
        (call("misbehave", how="exit"), "SystemExit: 3"),
        (call("misbehave", how="cancel"), "was cancelled"),
        (call("misbehave", how="group"), "A task group"),
        (call("misbehave", how="nest"), "nested over 128 levels"),
        (call("echo", text=json.loads("[" * 200 + "]" * 200)), "must be a JSON object"),
        (call("misbehave", how="hang"), "timed out after 0.05 s"),
    ],
)
async def test_a_failed_call_goes_back_to_the_model(start, bad_call, told):
    agent = await start([bad_call, "Sorry."])
    assert Trajectory.of(await agent.ask()).ok
    result = agent.model.requests[-1].messages[-1]
    assert result.is_error
    assert told in result.text


async def test_output_that_is_not_unicode_is_kept(start):
    agent = await start([call("misbehave", how="surrogate"), "Fine."])
    await agent.ask()
    assert agent.heard[-1] == "a?b"


async def test_repeated_call_ids_are_made_unique(start):
    same = ToolCall("call_0", "echo", {"text": "x"})
    agent = await start([[same, same], same, "Done."])
    assert len({result["callId"] for result in of_type(await agent.ask(), "action.result")}) == 3


async def test_the_step_limit_ends_with_a_call_without_tools(start):
    agent = await start([call("echo", text="1"), call("echo", text="2"), "So far: 2."], max_steps=2)
    [outcome] = of_type(await agent.ask(), "turn.completed")
    assert (outcome["text"], outcome["stopReason"]) == ("So far: 2.", "max_steps")
    assert [request.may_call_tools for request in agent.model.requests] == [True, True, False]


async def test_a_model_that_ignores_the_step_limit_fails_the_turn(start):
    agent = await start(lambda request: call("pay", what=str(len(request.messages))), max_steps=2)
    assert "max_steps" in of_type(await agent.ask(), "turn.failed")[0]["message"]
    assert len(agent.effects) == 2


@pytest.mark.parametrize(
    ("settings", "cost", "steps", "reason"),
    [
        ({"max_repeated_calls": 3}, None, 3, "same result for the same arguments 3 times"),
        ({"max_cost_usd": 0.25}, 0.1, 3, "reaches max_cost_usd"),
        ({"max_cost_usd": 0.25}, None, 1, "no known price"),
    ],
)
async def test_a_runaway_turn_ends_with_the_reason(start, settings, cost, steps, reason):
    agent = await start(lambda _: Reply(calls=[call("echo", text="again")], cost_usd=cost), **settings)
    assert reason in of_type(await agent.ask(), "turn.failed")[0]["message"]
    assert len(agent.model.requests) == steps


async def test_a_retry_abandons_the_partial_text(start):
    agent = await start([Reply("Half an", error=ModelError("Cut off.", retryable=True, retry_after=0)), "Whole."])
    events = await agent.ask()
    assert of_type(events, "step.abandoned") == [{"reason": "Cut off."}]
    assert Trajectory.of(events).final_text == "Whole."
    assert agent.heard == ["Hi"]


@pytest.mark.parametrize(
    ("error", "attempts"),
    [
        (ModelError("Bad key."), 1),
        (ModelError("Busy.", retryable=True, retry_after=0), 5),
        (ModelError("Come back tomorrow.", retryable=True, retry_after=86400), 1),
        (RuntimeError("A provider's bug."), 1),
    ],
)
async def test_a_failed_turn_leaves_the_session_usable(start, error, attempts):
    agent = await start([*[error] * attempts, "Back."])
    receipt = await agent.send()
    [failure] = of_type(await agent.settle(receipt), "turn.failed")
    assert failure["status"] == "error"
    assert str(error) in failure["message"]
    assert Trajectory.of(await agent.ask(to=receipt)).final_text == "Back."


async def test_a_dry_run_stubs_all_but_reads(start):
    agent = await start([[call("pay", what="a"), call("refund", what="b"), call("echo", text="c")], "Done."])
    results = of_type(await agent.ask(dry_run=True), "action.result")
    assert [result.get("stubbed", False) for result in results] == [True, True, False]
    assert agent.effects == []


async def test_as_of_freezes_the_clock(start):
    agent = await start([call("clock"), "Done."])
    events = await agent.ask(as_of=datetime(2020, 1, 2, tzinfo=UTC))
    assert agent.heard[-1] == "2020-01-02T00:00:00+00:00"
    assert "2020-01-02T00:00:00" in agent.model.requests[0].instructions
    assert of_type(events, "custom.looked") == [{"at": "clock"}]


TYPED = {
    "bot/agent.py": "from dataclasses import dataclass\nfrom bdk import Agent\n"
    "@dataclass\nclass Grade:\n    score: int\nagent = Agent(output=Grade)\n"
}


async def test_structured_output_is_checked_and_asked_for_again(start):
    agent = await start(['{"score": "high"}', 'Here:\n```json\n{"score": 3}\n```'], TYPED)
    assert of_type(await agent.ask(), "turn.completed")[0]["output"] == {"score": 3}
    assert "$.score" in agent.heard[-1]
    assert '"score"' in agent.model.requests[0].instructions


async def test_output_that_never_fits_fails_the_turn(start):
    agent = await start(lambda _: "Three.", TYPED)
    assert "does not fit" in of_type(await agent.ask(), "turn.failed")[0]["message"]


async def test_hooks_see_events_in_order_and_cannot_break_or_delay_a_turn(start, caplog):
    hooks = """
import asyncio
from bdk import on

@on("turn.*", "actions.requested")
async def audit(event, ctx):
    while not (ctx.host.project.root / "go").exists():
        await asyncio.sleep(0.002)
    with open(ctx.host.project.root / "effects", "a") as file:
        print(event.type, file=file)

@on("actions.requested")
def vandal(event, ctx):
    event.data["calls"][0]["args"].clear()
    raise SystemExit("oops")
"""
    agent = await start([call("echo", text="x"), "Done.", "Again."], {"bot/hooks/audit.py": hooks})
    assert Trajectory.of(await agent.ask()).ok
    (agent.host.project.root / "go").touch()
    await agent.close()
    assert agent.effects == ["turn.started", "actions.requested", "turn.completed"]
    assert agent.model.requests[-1].messages[1].calls[0].args == {"text": "x"}
    assert "The hook vandal failed" in caplog.text


async def test_a_reply_that_is_not_unicode_is_kept(start):
    agent = await start(["Half \ud83d"])
    assert Trajectory.of(await agent.ask()).final_text == "Half ?"


@pytest.mark.parametrize("argument", ["\ud83d", object()])
async def test_a_call_with_no_json_form_fails_its_turn(start, argument):
    agent = await start([call("echo", text=argument), "Fine."])
    (failed,) = of_type(await agent.ask(), "turn.failed")
    assert "no JSON form" in failed["message"]
    assert len(agent.model.requests) == 1
