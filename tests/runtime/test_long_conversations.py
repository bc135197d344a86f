import re
from itertools import accumulate

from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from bdk.host import Origin
from bdk.models import AssistantMessage, ContextOverflowError, ModelError, ToolCall, ToolResult, UserMessage
from bdk.sessions import Image, Send
from bdk.testing import Reply, call
from bdk.testing.model import check_history
from bdk.trajectory import Trajectory
from bdk.usage import Usage
from bdk.wire import to_json
from bdk_runtime.sessions import checkpoints
from bdk_runtime.sessions.history import estimate_tokens
from bdk_runtime.sessions.state import SessionState
from bdk_runtime.turns.compaction import INSTRUCTIONS, find_cut
from tests.runtime.agents import of_type


def chatty(request):
    return Reply("SUMMARY" if request.instructions == INSTRUCTIONS else "word " * 200, usage=None)


def small_context(request):
    return ContextOverflowError("Too long.") if sum(len(m.text) for m in request.messages) > 5000 else chatty(request)


async def test_large_output_goes_to_a_file_with_a_note(start):
    whole = "start" + "x" * 5000 + "end"
    agent = await start([call("echo", text=whole), "Done."], max_tool_output_chars=100)
    events = await agent.ask()
    shown = agent.heard[-1]
    assert re.fullmatch(r"startx{70}\n\[4,908 of 5,008 characters .*\]\nx{22}end", shown)
    path = re.search(r"file (\S+)\.\]", shown)[1]
    assert (agent.host.workspaces.path(events[0].session_id) / path).read_text() == whole


async def test_compaction_keeps_the_task_and_survives_a_restart(start):
    agent = await start(chatty, compact_at_tokens=1000)
    receipt = await agent.send("THE TASK")
    for number in range(12):
        await agent.settle(receipt)
        receipt = await agent.send(f"message {number}", receipt)
    await agent.settle(receipt)
    before = agent.heard
    assert "THE TASK" in before[0]
    assert "SUMMARY" in before[0]
    assert max(sum(len(m.text) for m in request.messages) for request in agent.model.requests) < 4500
    await agent.close()

    agent = await start(chatty)
    await agent.ask(to=receipt)
    assert agent.heard[:-2] == before


async def test_a_conversation_in_chinese_is_compacted_as_early(start):
    def counting(request):
        text = "摘要" if request.instructions == INSTRUCTIONS else "天" * 100
        return Reply(text, usage=Usage(tokens(request), len(text)))

    def tokens(request):
        return sum(len(message.text) for message in request.messages)

    agent, receipt = await start(counting, compact_at_tokens=1000), None
    for _ in range(20):
        await agent.settle(receipt := await agent.send("好", receipt))
    assert max(map(tokens, agent.model.requests)) <= 1100


async def test_an_overflow_is_retried_once_after_compacting(start):
    agent = await start(small_context)
    receipt = await agent.send("x" * 7000)
    assert of_type(await agent.settle(receipt), "turn.failed")[0]["message"] == "Too long."
    events = await agent.ask("Something shorter.", receipt)
    assert of_type(events, "context.compacted")
    assert Trajectory.of(events).ok
    assert agent.heard[-1] == "Something shorter."


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 400)), max_size=8), st.integers(0, 3))
def test_no_cut_parts_a_call_from_its_result(exchanges, unanswered):
    messages = []
    for number, (call_count, size) in enumerate(exchanges):
        calls = [ToolCall(f"{number}.{each}", "t", {}) for each in range(call_count)]
        messages += [UserMessage("u" * size), AssistantMessage("a", calls)]
        messages += [ToolResult(each.call_id, "t", "r" * size) for each in calls]
    messages += [UserMessage("u")] * unanswered
    for keep_tokens in accumulate(map(estimate_tokens, reversed(messages)), initial=0):  # Up to each message.
        cut = find_cut(messages, keep_tokens)
        check_history(messages[:cut])
        check_history(messages[cut:])
        assert 0 <= cut <= len(messages) - bool(unanswered)


async def test_repeating_a_call_with_a_large_output_ends_the_turn(start):
    agent = await start(lambda _: call("echo", text="x" * 500), max_tool_output_chars=100, max_repeated_calls=3)
    events = await agent.ask()
    assert len(of_type(events, "action.result")) == 3
    assert "max_repeated_calls" in of_type(events, "turn.failed")[0]["message"]


async def test_a_history_of_many_contexts_is_summarised_in_pieces_that_fit(start):
    def flooded(request):
        if request.messages[-1].text == "Flood.":
            return Reply("", [call("echo", text=f"{number}" * 3000) for number in range(10)], usage=None)
        return small_context(request)

    agent = await start(flooded)
    assert Trajectory.of(await agent.ask("Flood.")).ok
    assert "SUMMARY" in agent.heard[0]


async def test_an_empty_summary_replaces_nothing(start):
    agent = await start(lambda r: "" if r.instructions == INSTRUCTIONS else chatty(r), compact_at_tokens=100)
    receipt = await agent.send("THE TASK")
    await agent.settle(receipt)
    events = await agent.ask("Go on.", receipt)
    assert Trajectory.of(events).ok
    assert of_type(events, "context.compacted") == []
    assert len(agent.heard) == 3


async def test_a_summary_that_fails_midway_is_still_paid_for(start):
    paid = Reply("SUMMARY", usage=Usage(output_tokens=7))
    agent = await start([Reply("word " * 2000, usage=None), paid, ModelError("Refused.")], compact_at_tokens=100)
    receipt = await agent.send()
    await agent.settle(receipt)
    [failure] = of_type(await agent.ask(to=receipt), "turn.failed")
    assert (failure["message"], failure["usage"]["outputTokens"]) == ("Refused.", 7)


async def test_a_compacted_session_opens_from_its_checkpoint_as_from_its_whole_log(start, monkeypatch):
    def busy(request):
        if request.messages[-1].text.startswith("message"):
            return Reply("Looking.", [call("echo", text="x"), call("nope", "{")], reasoning="Hm.", usage=None)
        return evolve(chatty(request), usage=Usage(0, 1) if request.instructions == INSTRUCTIONS else None, cost_usd=1)

    agent = await start(busy, compact_at_tokens=1000)
    for number in range(15):
        origin = Origin(conversation="thread", attributes={f"seen{number}": True})
        send = Send(message=f"message {number}", images=[Image("image/png", "AAAA")] * (number == 14))
        await agent.settle(receipt := await agent.host.send(send, origin))
    whole = SessionState()
    for event in await agent.target.events(receipt.session_id):
        whole.apply(event)
    await agent.close()

    agent, starts = await start(), []
    read = agent.host.store.events
    monkeypatch.setattr(agent.host.store, "events", lambda *args: starts.append(args[1]) or read(*args))
    opened = (await agent.host.logs.open(receipt.session_id)).state
    assert min(starts, default=receipt.index) > receipt.index / 2

    def contents(state):
        history = vars(state.history) | {"messages": [(type(each), to_json(each)) for each in state.history.messages]}
        return vars(state) | {"history": history, "outcome": None, "is_checkpoint_due": None}

    assert contents(opened) == contents(whole)
    await agent.target.delete(receipt.session_id)
    assert await agent.host.store.records(checkpoints.NAMESPACE) == []
