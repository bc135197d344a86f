"""The inbox and the outbox, with a real runtime and store in this process."""

import asyncio
import time
from contextlib import asynccontextmanager
from email.utils import formatdate

import pytest

from bdk.channels import Answer, Caps, Delivery, Message, Notice, RetryLaterError, Stop, post
from bdk.errors import ForbiddenError, InvalidError, NotFoundError
from bdk.host import OUTBOX, Origin
from bdk.models import ModelError
from bdk.sessions import Send
from bdk.store import Put
from bdk.testing import Gate, Reply, ScriptedModel, call
from bdk_runtime.channels import INBOX, lanes, parked
from bdk_runtime.channels.inbox import StoredInbox
from bdk_runtime.channels.outbox import UNDELIVERED
from bdk_runtime.channels.service import Channels
from tests.channels.support import agent, echo, received, running, until

CHANNEL = """
from bdk import tool
from bdk.channels import Channel, Message
from bdk.functions import as_tool

@tool(effect="read")
def thread_only() -> str:
    "Only here."

class Chat(Channel):
    max_chars = 100

    def __init__(self):
        super().__init__()
        self.posted, self.asked, self.streamed, self.faults = [], [], [], []
        self.decide = lambda delivery, ctx: Message(delivery.payload)

    async def handle(self, delivery, ctx):
        result = self.decide(delivery, ctx)
        return await result if hasattr(result, "__await__") else result

    async def render(self, item, ctx):
        return ["settled"] if item.kind == "resolved" else await super().render(item, ctx)

    async def post(self, part, ctx):
        when, fault = self.faults.pop(0) if self.faults else (None, None)
        if when == "before":
            raise fault
        self.posted.append(part)
        if when == "after":
            raise fault
        return f"ref{len(self.posted)}"

    async def find(self, part, ctx):
        self.asked.append(part.index)
        return next((f"ref{n}" for n, sent in enumerate(self.posted, 1) if sent.marker == part.marker), None)

    async def stream(self, batches, ctx):
        async for batch in batches:
            self.streamed += [(event.type, len(self.posted)) for event in batch]

    async def tools(self, session):
        return [as_tool(thread_only)]

channel = Chat()
"""
REFUND = """
from bdk import tool

@tool(needs_approval=True)
def refund(order: str) -> str:
    "Refund."
    return "refunded"
"""


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(lanes, "MAX_BACKOFF", 0.002)


class Chat:
    def __init__(self, host):
        self.host, self.channel = host, host.project.values("channels")["chat"]
        self.accept = StoredInbox(host, "chat").accept

    def texts(self):
        return [part.text for part in self.channel.posted]

    async def received(self, conversation="a"):
        return await received(self.host, self.host.session_id("chat", conversation))

    async def settled(self):
        async def is_quiet():
            store = self.host.store
            return not (await store.heads(INBOX) or await store.held_sessions() or await store.heads(OUTBOX))

        await until(is_quiet)

    async def say(self, *payloads, conversation="a"):
        for payload in payloads:
            await self.accept(Delivery(conversation, payload))
            await self.settled()


@asynccontextmanager
async def stopped(folder, model=None):
    async with agent(folder, {"bot/channels/chat.py": CHANNEL, "bot/tools/refund.py": REFUND}, model) as host:
        yield Chat(host)


@asynccontextmanager
async def started(folder, model=None):
    async with stopped(folder, model) as chat, running(Channels(chat.host)) as chat.service:
        yield chat


async def test_duplicates_are_dropped_by_any_key_also_after_a_restart(tmp_path):
    async with stopped(tmp_path) as chat:
        at_once = await asyncio.gather(*(chat.accept(Delivery("a", "one", key=["id", "hash"])) for _ in range(9)))
        assert sum(at_once) == 1
    async with started(tmp_path) as chat:
        assert not await chat.accept(Delivery("a", "again", key=["new", "hash"]))
        assert await chat.accept(Delivery("a", "two", key="new"))
        await chat.settled()
        assert await chat.received() == ["one", "two"]


async def test_a_slow_conversation_keeps_its_order_and_holds_up_no_other(tmp_path):
    release = asyncio.Event()

    async def decide(delivery, ctx):
        if delivery.payload == "0":
            await release.wait()
        return Message(delivery.payload)

    async with started(tmp_path) as chat:
        chat.channel.decide = decide
        for number in range(10):
            await chat.accept(Delivery("a", str(number)))
        await chat.accept(Delivery("b", "other"))
        await until(lambda: chat.texts() == ["echo: other"])
        assert await chat.received() == []
        release.set()
        await chat.settled()
        assert await chat.received() == list("0123456789")


async def test_only_neighbours_of_a_group_merge(tmp_path):
    async with stopped(tmp_path) as chat:
        for payload in ("push1", "push2", "comment", "push3", "push4", "push5"):
            await chat.accept(Delivery("a", payload, group="push" if "push" in payload else None, delay=0.05))
        async with running(Channels(chat.host)):
            await chat.settled()
        assert await chat.received() == ["push2", "comment", "push5"]
        assert await chat.host.store.records("inbox-payloads") == []


async def test_a_later_delivery_extends_the_wait(tmp_path):
    handled = []
    async with stopped(tmp_path) as chat:
        chat.channel.decide = lambda delivery, ctx: handled.append((delivery.payload, time.time()))
        await chat.accept(Delivery("a", "first", group="push", delay=0.1))
        due = time.time() + 0.3
        await chat.accept(Delivery("a", "second", group="push", delay=0.3))
        async with running(Channels(chat.host)):
            await chat.settled()
    assert [(payload, at >= due) for payload, at in handled] == [("second", True)]


async def test_a_message_carries_its_sender_files_and_the_packs_own_state(tmp_path):
    def decide(delivery, ctx):
        files = {"note.txt": "é", "in/logo.png": delivery.payload}
        return [Message("look", principal="operator", files=files, attributes={"ts": "1.5"}), Put("mine", "k", 7)]

    model = ScriptedModel(echo)
    async with started(tmp_path, model) as chat:
        chat.channel.decide = decide
        await chat.say(b"\x89PNG\xff")
        session = await chat.host.target().session(chat.host.session_id("chat", "a"))
        workspace = chat.host.context(session).workspace
        assert (session.principal, session.shared) == ("chat:operator", True)
        assert (workspace / "in/logo.png").read_bytes() == b"\x89PNG\xff"
        assert (workspace / "note.txt").read_text() == "é"
        assert (await chat.host.store.get("mine", "k")).value == 7
        assert chat.channel.posted[0].item.attributes == {"ts": "1.5"}
        await chat.host.target().send(Send(message="over http"))
        await chat.settled()
    assert ["thread_only" in [tool.name for tool in request.tools] for request in model.requests] == [True, False]


async def test_a_file_cannot_leave_the_workspace(tmp_path):
    async with started(tmp_path) as chat:
        chat.channel.decide = lambda delivery, ctx: Message("look", files={"../out": b"x"})
        await chat.say("x")
        [item] = await parked.list_parked(chat.host.store)
    assert "not a relative path" in item.error
    assert not list(tmp_path.rglob("out"))


async def test_stop_and_notice(tmp_path):
    gate = Gate()
    async with started(tmp_path, ScriptedModel([Reply("slow", gate=gate)])) as chat:
        await chat.accept(Delivery("a", "work"))
        await gate.reached()
        chat.channel.decide = lambda delivery, ctx: [Stop(), Notice("Stopped.")]
        await chat.say("stop")
        assert [(part.item.kind, part.text) for part in chat.channel.posted] == [("notice", "Stopped.")]


async def test_an_approval_is_posted_answered_and_its_request_can_be_edited(tmp_path):
    async with started(tmp_path, ScriptedModel([call("refund", order="```7"), "Done."])) as chat:
        await chat.say("refund it")
        [request] = chat.channel.posted
        assert (request.item.kind, request.text.count("```")) == ("approval", 2)
        answer = Answer(call_id=request.item.event.data["callId"], approved=True, principal="u1")
        chat.channel.decide = lambda delivery, ctx: answer
        await chat.say("yes", "yes again")
        assert chat.texts()[1:] == ["settled", "Done."]
        resolved = chat.channel.posted[1].item
        assert (resolved.request_refs, resolved.event.data["principal"]) == (["ref1"], "chat:u1")
        assert await parked.list_parked(chat.host.store) == []


async def test_a_preempting_message_withdraws_an_approval_request(tmp_path):
    async with started(tmp_path, ScriptedModel([call("refund", order="7"), "Fine."])) as chat:
        await chat.say("refund it")
        chat.channel.decide = lambda delivery, ctx: Message(delivery.payload, admission="preempt")
        await chat.say("never mind")
        assert chat.texts()[1:] == ["settled", "Fine."]


async def test_a_repeated_delivery_cannot_approve_a_later_request(tmp_path, monkeypatch):
    model = ScriptedModel([call("refund", order="1"), call("refund", order="2"), "Done."])
    async with started(tmp_path, model) as chat:
        await chat.say("refund both")
        attempts = []

        async def approve_what_waits(delivery, ctx):
            attempts.append(delivery)
            await until(lambda: len(chat.texts()) == (1 if len(attempts) == 1 else 3))
            session = await chat.host.target().session(ctx.session.session_id)
            answers = [Answer(call_id=each.call_id, approved=True) for each in session.approvals]
            # A write that fails once, after the answer has taken effect.
            return [*answers, Put("mine", "k", 1, expect=99 if len(attempts) == 1 else None)]

        chat.channel.decide = approve_what_waits
        await chat.say("approve")
        session = await chat.host.target().session(chat.host.session_id("chat", "a"))
        assert (len(attempts), [each.args for each in session.approvals]) == (2, [{"order": "2"}])


async def test_caps_give_one_notice_and_survive_a_restart(tmp_path):
    async with started(tmp_path) as chat:
        chat.channel.caps = Caps(per_conversation=2, per_day=3)
        await chat.say("1", "2", "3", "4")
        assert [part.item.kind for part in chat.channel.posted] == ["reply", "reply", "notice"]
    async with started(tmp_path) as chat:
        chat.channel.caps = Caps(per_conversation=2, per_day=3)
        await chat.say("5")
        await asyncio.gather(*(chat.accept(Delivery(name, "hi")) for name in "bcd"))
        await chat.settled()
        assert sorted(part.item.kind for part in chat.channel.posted) == ["notice", "notice", "reply"]
        assert (await chat.service.health()).details["channels"]["chat"]["turnsToday"] == 3


async def test_a_retry_finds_what_was_sent_and_sends_each_part_once(tmp_path):
    paragraphs = [letter * 90 for letter in "abcd"]
    async with started(tmp_path, ScriptedModel(["\n\n".join(paragraphs)])) as chat:
        slow_down = RetryLaterError("429", after="0")
        chat.channel.faults = [(None, None), ("after", OSError("reset")), ("before", slow_down)]
        await chat.say("go")
        assert chat.texts() == paragraphs
        assert chat.channel.asked == [1, 2]
        assert chat.channel.posted[-1].refs == ("ref1", "ref2", "ref3")


async def test_a_failing_reply_is_parked_blocks_nothing_and_can_be_retried(tmp_path):
    async with started(tmp_path) as chat:
        chat.channel.faults = [("before", OSError("down"))] * lanes.MAX_ATTEMPTS
        await chat.say("one", "two")
        assert chat.texts() == [UNDELIVERED["reply"], "echo: two"]
        assert (await chat.service.health()).details["outbox"] == {"waiting": 0, "parked": 1}
        [item] = await parked.list_parked(chat.host.store)
        assert (item.text, item.attempts, item.error) == ("echo: one", 12, "OSError: down")
        assert sum(await asyncio.gather(parked.retry(chat.host.store), parked.retry(chat.host.store))) == 1
        await chat.settled()
        assert chat.texts()[1:] == ["echo: two", "echo: one"]
        assert await chat.host.store.records("outbox-parts") == []


async def test_a_refused_reply_parks_at_once_and_the_conversation_is_told(tmp_path):
    async with started(tmp_path) as chat:
        chat.channel.faults = [("before", ForbiddenError("too spicy"))]
        await chat.say("one")
        assert "could not post" in " ".join(chat.texts())
        chat.channel.faults = [("before", ForbiddenError("archived"))] * 2
        await chat.say("two")
        assert [item.attempts for item in await parked.list_parked(chat.host.store)] == [1, 1]
        assert await parked.discard(chat.host.store) == 2
        assert await parked.list_parked(chat.host.store) == []


async def test_the_conversation_is_told_of_an_approval_request_that_cannot_be_posted(tmp_path):
    async with started(tmp_path, ScriptedModel([call("refund", order="7")])) as chat:
        chat.channel.max_chars, chat.channel.faults = None, [("before", ForbiddenError("too spicy"))]
        await chat.say("refund it")
        assert chat.texts() == [UNDELIVERED["approval"]]


async def test_retrying_all_goes_past_those_that_are_listed_and_keeps_their_order(tmp_path, monkeypatch):
    monkeypatch.setattr(parked, "MAX_LISTED", 2)
    async with started(tmp_path) as chat:
        chat.channel.faults = [("before", ForbiddenError("archived"))] * 5
        for text in "abcde":
            await post(chat.host.context(), "chat", text, to="#ops")
        await chat.settled()
        assert (len(await parked.list_parked(chat.host.store)), await parked.retry(chat.host.store)) == (2, 5)
        await chat.settled()
        assert chat.texts() == list("abcde")


async def test_a_failed_turn_is_reported_without_its_reason(tmp_path):
    async with started(tmp_path, ScriptedModel([ModelError("host db.internal refused")])) as chat:
        chat.channel.max_chars = None
        await chat.say("go")
        [part] = chat.channel.posted
        assert part.item.kind == "failure"
        assert "db.internal" in part.item.event.data["message"]
        assert "db.internal" not in part.text


async def test_a_turn_streams_before_its_reply_is_posted(tmp_path):
    async with started(tmp_path) as chat:
        await chat.say("a b c")
        assert ("message.appended", 0) in chat.channel.streamed
        assert (chat.channel.streamed[0], chat.channel.streamed[-1]) == (("turn.started", 0), ("turn.completed", 0))


async def test_posts_wait_for_a_server_and_rehearsals_post_nothing(tmp_path):
    async with stopped(tmp_path) as chat:
        host = chat.host
        assert await post(host.context(), "chat", "hello", to="#ops")
        for options in ({"dry_run": True}, {"purpose": "eval"}):
            receipt = await host.send(Send(message="hi", **options), Origin(channel="chat", replies=True))
            async for _ in host.target().stream(receipt.session_id, until_idle=True):
                pass
            context = host.context(await host.target().session(receipt.session_id))
            assert not await post(context, "chat", "rehearsal", to="#ops")
        with pytest.raises(NotFoundError, match="This agent has: chat"):
            await post(host.context(), "slack", "hello", to="#ops")
        with pytest.raises(InvalidError, match="needs `to`"):
            await post(host.context(), "chat", "hello")
    async with started(tmp_path) as chat:
        await chat.settled()
        assert [(part.item.to, part.text) for part in chat.channel.posted] == [("#ops", "hello")]


async def test_a_channel_that_cannot_connect_shows_in_health(tmp_path):
    async def refuse(inbox):
        raise ForbiddenError("bad token")

    async with stopped(tmp_path) as chat:
        chat.channel.start = refuse
        async with running(Channels(chat.host)) as service:
            health = await service.health()
    assert (health.ok, health.details["channels"]["chat"]["error"]) == (False, "bad token")


async def test_a_drain_that_is_cut_short_leaves_no_worker_and_loses_nothing(tmp_path):
    entered = asyncio.Event()

    async def hang(delivery, ctx):
        entered.set()
        try:
            await asyncio.Event().wait()
        finally:
            entered.clear()

    async with stopped(tmp_path) as chat:
        usual, chat.channel.decide = chat.channel.decide, hang
        service = Channels(chat.host)
        await service.start()
        await chat.accept(Delivery("a", "kept"))
        await entered.wait()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(service.drain(), 0.05)
        await until(lambda: not entered.is_set())
        chat.channel.decide = usual
        async with running(Channels(chat.host)):
            await chat.settled()
        assert chat.texts() == ["echo: kept"]


def test_retry_after_is_read_as_seconds_or_a_date():
    assert [RetryLaterError("", after=after).after for after in ("7", 2.5, None, "soon", "nan")] == [7, 2.5, 60, 60, 60]
    assert 900 < RetryLaterError("", after=formatdate(time.time() + 1000, usegmt=True)).after <= 1000
