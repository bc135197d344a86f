"""A model call is billed, however it ends."""

import pytest

from bdk.models import AssistantMessage, ModelError, ModelReply
from bdk.sessions import Image
from bdk.testing import Gate, Reply, call
from bdk.trajectory import Trajectory
from bdk.usage import Usage
from bdk_models.model import HttpModel
from bdk_runtime.recovery import Recovery
from tests.models.provider import HANG_UP, Provider, chunk, stream
from tests.models.test_messages import OK, text
from tests.models.test_messages import start as message_start
from tests.runtime.agents import of_type, until
from tests.runtime.test_races import CLERK

LONG = Reply("word " * 2000, usage=None, cost_usd=0)


async def totals(agent, receipt):
    await agent.settle(receipt)
    session = await agent.target.session(receipt.session_id)
    trajectory = Trajectory.of(await agent.target.events(receipt.session_id))
    assert (session.usage, session.cost.total_usd) == (trajectory.usage, trajectory.cost.total_usd)
    return session.usage, session.cost.total_usd


def meter_every_call(agent, monkeypatch):
    respond = agent.model.respond

    async def metered(request, deltas):
        deltas.meter(lambda: ModelReply(AssistantMessage(), Usage(1000), 2.0))
        return await respond(request, deltas)

    monkeypatch.setattr(agent.model, "respond", metered)


@pytest.mark.parametrize("ending", ["stop", "preempt", "shutdown"])
async def test_a_reply_that_is_cut_off_costs_what_its_provider_had_counted(start, monkeypatch, tmp_path, ending):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    provider = await Provider().start()
    provider.replies = [stream(message_start(input_tokens=1000), *text(0, "Half"), then=3600), OK]
    claude = HttpModel("anthropic/claude-sonnet-4-6", {"ANTHROPIC_BASE_URL": provider.url})
    agent = await start()
    monkeypatch.setattr(agent.model, "respond", claude.respond)
    try:
        receipt = await agent.send()
        async for event in agent.target.stream(receipt.session_id):
            if event.type == "message.appended":
                break
        if ending == "shutdown":
            await agent.close()
            agent = await start()
            monkeypatch.setattr(agent.model, "respond", claude.respond)
            await Recovery(agent.host).sweep()
        else:
            if ending == "stop":
                await agent.target.stop(receipt.session_id)
            await agent.send("Again", receipt)
        assert await totals(agent, receipt) == (Usage(1010, 6), pytest.approx((1010 * 3 + 6 * 15) / 1e6))
    finally:
        await claude.aclose()
        await provider.stop()


@pytest.mark.parametrize(
    ("events", "then", "is_billed", "output_tokens"),
    [
        ([], 3600, True, 0),
        ([chunk(content="word" * 100)], 3600, True, 100),
        ([chunk(content="word" * 100)], HANG_UP, True, 100),
        ([chunk(tool_calls=[{"index": 0, "id": "a"}])], HANG_UP, True, 0),
        ([], HANG_UP, False, 0),
        ([{"error": {"message": "Overloaded."}}], HANG_UP, False, 0),
    ],
)
async def test_a_reply_that_is_cut_off_before_its_count_is_estimated(
    start, monkeypatch, tmp_path, events, then, is_billed, output_tokens
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("bdk_runtime.turns.step.ATTEMPTS", 1)
    provider = await Provider().start()
    provider.replies = [stream(*events, then=then)]
    gpt = HttpModel("openai/gpt-5", {"OPENAI_BASE_URL": provider.url})
    agent = await start()
    monkeypatch.setattr(agent.model, "respond", gpt.respond)
    try:
        receipt = await agent.send("word" * 10_000, images=[Image("image/png", "AAAA" * 10_000)])
        if then is not HANG_UP:
            await until(lambda: provider.requests)
            async for event in agent.target.stream(receipt.session_id):
                if not events or event.type == "message.appended":
                    break
            await agent.target.stop(receipt.session_id)
        usage, cost = await totals(agent, receipt)
    finally:
        await gpt.aclose()
        await provider.stop()
    assert (usage.input_tokens, usage.output_tokens) == (pytest.approx(10_000 * is_billed, rel=0.1), output_tokens)
    assert cost == pytest.approx((usage.input_tokens * 1.25 + output_tokens * 10) / 1e6)


async def test_a_stopped_subagents_call_counts_for_its_parent(start, monkeypatch):
    delegation = Reply(calls=[call("delegate", subagent="clerk", task="Go")], cost_usd=1.0)
    agent = await start([delegation, Reply(gate=(gate := Gate()))], CLERK)
    meter_every_call(agent, monkeypatch)
    receipt = await agent.send()
    await gate.reached()
    await agent.target.stop(receipt.session_id)
    assert await totals(agent, receipt) == (Usage(1010, 5), 3.0)


async def test_a_stopped_summary_counts_its_pieces_its_failed_attempts_and_the_call_under_way(start, monkeypatch):
    failure = ModelError("Cut.", retryable=True, retry_after=0, partial=ModelReply(AssistantMessage(), Usage(100), 4))
    script = [LONG, failure, Reply("SUMMARY", cost_usd=1.0), Reply(gate=(gate := Gate()))]
    agent = await start(script, compact_at_tokens=100)
    meter_every_call(agent, monkeypatch)
    await agent.settle(receipt := await agent.send())
    await agent.send(to=receipt)
    await gate.reached()
    await agent.target.stop(receipt.session_id)
    assert await totals(agent, receipt) == (Usage(1110, 5), 7.0)


async def test_a_summary_that_reaches_the_output_limit_is_used_and_paid_for(start):
    cut_off = ModelError("At the limit.", partial=ModelReply(AssistantMessage("HALF A SUMM"), Usage(0, 7), 0))
    agent = await start([Reply("word " * 200, usage=None), cut_off, "Fine."], compact_at_tokens=100)
    await agent.settle(receipt := await agent.send())
    assert of_type(await agent.ask(to=receipt), "turn.completed")[0]["usage"]["outputTokens"] == 12
    assert "HALF A SUMM" in agent.heard[0]


async def test_a_stream_that_breaks_before_any_count_leaves_the_turn_priced(start):
    broken = ModelError("Cut.", retryable=True, retry_after=0, partial=ModelReply(AssistantMessage("Half")))
    script = [broken, Reply(calls=[call("echo", text="x")], cost_usd=1.0), Reply("Done.", cost_usd=1.0)]
    agent = await start(script, max_cost_usd=5)
    assert await totals(agent, await agent.send()) == (Usage(20, 10), 2.0)
