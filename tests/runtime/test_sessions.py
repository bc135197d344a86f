import asyncio
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from bdk.clock import timestamp
from bdk.errors import BdkError, ConflictError, ForbiddenError, InvalidError, NotFoundError, OverloadedError
from bdk.host import OUTBOX, Origin
from bdk.models import AssistantMessage, ToolCall
from bdk.sessions import Caller, Image, Send
from bdk.testing import Gate, Reply, call
from bdk.trajectory import Trajectory
from bdk_runtime.sessions import log, logs
from tests.runtime.agents import of_type, until


def statuses(events):
    return [turn.status for turn in Trajectory.of(events).turns]


async def test_a_message_interrupts_a_write_and_the_model_is_told(start):
    agent = await start([[call("pay", what="a", hang=True), call("pay", what="b")], "Stopped."])
    first = await agent.send()
    await until(lambda: agent.effects)
    await agent.send("Wait!", first)
    assert statuses(await agent.settle(first)) == ["cancelled", "completed"]
    assert "outcome is unknown" in agent.heard[2]
    assert "did not finish" in agent.heard[3]
    assert agent.effects == ["a"]


async def test_coalesced_messages_share_the_next_turn(start):
    agent = await start([Reply("One.", gate=(gate := Gate())), "Two."])
    first = await agent.send()
    await gate.reached()
    second, third = [await agent.send(text, first, admission="coalesce") for text in ("b", "c")]
    gate.open()
    assert statuses(await agent.settle(first)) == ["completed", "completed"]
    assert second.turn_id == third.turn_id != first.turn_id
    assert agent.heard == ["Hi", "One.", "b", "c"]


async def test_a_steering_message_joins_the_turn(start):
    agent = await start([Reply("One.", gate=(gate := Gate())), "Two."])
    first = await agent.send()
    await gate.reached()
    await agent.send("Also this.", first, admission="steer")
    gate.open()
    assert statuses(await agent.settle(first)) == ["completed"]
    assert agent.heard == ["Hi", "One.", "Also this."]


@pytest.mark.parametrize(("drop_waiting", "second"), [(False, "completed"), (True, "cancelled")])
async def test_stop(start, drop_waiting, second):
    agent = await start([Reply("Never", gate=(gate := Gate())), "Next."])
    receipt = await agent.send()
    await gate.reached()
    await agent.send("More", receipt, admission="coalesce")
    assert await agent.target.stop(receipt.session_id, drop_waiting=drop_waiting)
    assert statuses(await agent.settle(receipt)) == ["cancelled", second]
    assert not await agent.target.stop(receipt.session_id)


async def test_turns_queue_and_then_are_refused(start):
    agent = await start([Reply("1", gate=(gate := Gate())), "2"], max_running_turns=1, max_queued_turns=1)
    await agent.send()
    queued = await agent.send()
    with pytest.raises(OverloadedError):
        await agent.send()
    gate.open()
    events = await agent.settle(queued)
    assert of_type(events, "turn.queued")
    assert Trajectory.of(events).final_text == "2"
    assert len((await agent.target.sessions()).sessions) == 2


async def test_a_session_belongs_to_its_creator_and_its_latest_token(start):
    agent = await start(lambda _: "Yes.")
    owner, stranger = agent.host.target(Caller("a")), agent.host.target(Caller("b"))
    first = await owner.send(Send(message="Hi"))
    follow_up = Send(message="More", session_id=first.session_id, continuation_token=first.continuation_token)
    with pytest.raises(ForbiddenError):
        await stranger.send(follow_up)
    with pytest.raises(ForbiddenError):
        await anext(stranger.stream(first.session_id))
    with pytest.raises(InvalidError):
        await owner.send(Send(message="More", session_id=first.session_id))
    await owner.send(follow_up)
    with pytest.raises(ConflictError):
        await owner.send(follow_up)
    assert [len((await target.sessions()).sessions) for target in (owner, stranger, agent.target)] == [1, 0, 1]


async def test_an_idempotent_send_happens_once_per_caller(start):
    agent = await start(lambda _: "Yes.")
    receipts = await asyncio.gather(*(agent.send(idempotency_key="k") for _ in range(5)))
    assert len(set(receipts)) == 1
    options = {"continuation_token": receipts[0].continuation_token, "idempotency_key": "next"}
    assert await agent.send(to=receipts[0], **options) == await agent.send(to=receipts[0], **options)
    assert await agent.host.target(Caller("b")).send(Send(message="Hi", idempotency_key="k")) != receipts[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"message": " \n"}, "empty"),
        ({"message": "a\ud800"}, "not valid Unicode"),
        ({"message": "x" * 4_000_001}, "limit is 4,000,000"),
        ({"as_of": datetime(2020, 1, 1)}, "time zone"),  # noqa: DTZ001
        ({"images": [Image("image/png", "%%")]}, "base64"),
        ({"workspace_files": {"../x": ""}}, "relative path"),
    ],
)
async def test_a_bad_message_is_refused_and_leaves_nothing(start, options, cause):
    agent = await start()
    with pytest.raises(InvalidError, match=cause):
        await agent.send(**options)
    assert (await agent.target.sessions()).sessions == []


async def test_a_conversation_has_one_session_and_its_outcomes_reach_the_outbox(start):
    agent = await start(lambda _: "Yes.")
    origin = Origin(channel="chat", conversation="t1", attributes={"to": "x"}, replies=True)
    send = Send(message="Hi", admission="coalesce")
    first, second = await asyncio.gather(agent.host.send(send, origin), agent.host.send(send, origin))
    await agent.settle(first)
    assert first.session_id == second.session_id == agent.host.session_id("chat", "t1")
    letter = (await agent.host.store.lane(OUTBOX, first.session_id))[0].value
    assert (letter["attributes"], letter["event"]["data"]["text"]) == ({"to": "x"}, "Yes.")


async def test_a_task_session_ends(start):
    agent = await start(["Done."])
    receipt = await agent.host.send(Send(message="Go"), Origin(mode="task"))
    assert (await agent.settle(receipt))[-1].type == "session.completed"
    with pytest.raises(ConflictError):
        await agent.send(to=receipt)


async def test_listing_deleting_and_pruning(start):
    agent = await start([*"abc", call("refund", what="x")])
    receipts = []
    for title in "abcd":
        receipts.append(await agent.send(title=title, workspace_files={"f": "x"}))
        await agent.settle(receipts[-1])
    page = await agent.target.sessions(limit=3)
    rest = await agent.target.sessions(limit=3, cursor=page.next_cursor)
    assert [session.title for session in page.sessions + rest.sessions] == list("dcba")
    await agent.target.delete(receipts[0].session_id)
    with pytest.raises(NotFoundError):
        await agent.settle(receipts[0])
    assert await agent.target.prune(datetime.now(UTC) - timedelta(days=1)) == 0
    assert await agent.target.prune(datetime.now(UTC) + timedelta(days=1)) == 2  # The parked one stays.
    assert [path.name for path in (agent.host.state_dir / "workspaces").iterdir()] == [receipts[3].session_id]


async def test_a_reader_far_behind_misses_nothing(start, monkeypatch):
    monkeypatch.setattr(log, "TAIL_EVENTS", 2)
    monkeypatch.setattr(logs, "MAX_IDLE_SESSIONS", 1)
    agent = await start(lambda request: call("echo", text=str(n)) if (n := len(request.messages)) % 20 < 19 else "End")
    receipt, _ = await agent.send(), await agent.send()
    slow = agent.target.stream(receipt.session_id, until_idle=True)
    seen = [await anext(slow)]
    await agent.settle(receipt)
    await agent.ask()
    await agent.send(to=receipt)
    seen += [event async for event in slow]
    assert seen == await agent.target.events(receipt.session_id)
    assert statuses(seen) == ["completed", "completed"]


async def test_direct_calls(start):
    agent = await start([Reply("Busy", gate=(gate := Gate())), "Next"])
    session_id = (receipt := await agent.send()).session_id
    await gate.reached()
    assert (await agent.target.call_tool("echo", {"text": "x"}, session_id=session_id)).result == "x"
    refusals = [
        ("pay", {"what": "a"}, "session_busy"),
        ("nope", {}, "unknown_tool"),
        ("echo", [], "invalid_tool_input"),
        ("refund", {"what": "a"}, "approval_required"),
    ]
    for name, arguments, code in refusals:
        with pytest.raises(BdkError) as refused:
            await agent.target.call_tool(name, arguments, session_id=session_id)
        assert refused.value.code == code
    with pytest.raises(ForbiddenError):
        await agent.host.target(Caller("b")).call_tool("refund", {"what": "a"}, approved=True)
    gate.open()
    assert of_type(await agent.settle(receipt), "action.result")[0]["output"] == "x"
    await agent.ask(to=receipt)
    assert agent.heard == ["Hi", "Busy", "Hi"]
    assert agent.effects == []


async def test_events_keep_their_order_when_the_clock_runs_backwards(start, monkeypatch):
    moments = (timestamp(datetime(2030, 1, 1, tzinfo=UTC) - timedelta(hours=hours)) for hours in count())
    monkeypatch.setattr(log, "timestamp", moments.__next__)
    agent = await start(["One.", "Two."])
    await agent.settle(receipt := await agent.send("a"))
    await agent.ask("b", receipt)
    await agent.close()
    agent = await start(["Three."])
    await agent.ask("c", receipt)
    assert agent.heard == ["a", "One.", "b", "Two.", "c"]


async def test_listing_sessions_reads_no_log(start):
    writer = await start(["Yes."])
    await writer.ask()
    with closing(sqlite3.connect(writer.host.state_dir / "state.db")) as db:
        db.execute("DROP TABLE chunks")
    [listed] = (await (await start()).target.sessions()).sessions
    assert (listed.title, listed.turn_count, listed.usage.total_tokens) == ("Hi", 1, 15)


async def test_half_of_a_tool_call_is_never_sent_to_a_model(start):
    agent = await start(["One.", "Two."])
    await agent.settle(receipt := await agent.send())
    history = (await agent.host.logs.open(receipt.session_id)).state.history
    history.add(AssistantMessage(calls=[ToolCall("lost", "echo", {})]))
    assert "half of the tool call lost" in of_type(await agent.ask(to=receipt), "turn.failed")[0]["message"]
    assert len(agent.model.requests) == 1
