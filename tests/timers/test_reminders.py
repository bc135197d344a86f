import asyncio
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from bdk.channels import Caps
from bdk.errors import BdkError, ToolError
from bdk.host import Origin
from bdk.serving import ServerSettings
from bdk.sessions import Send
from bdk.timers import Reminder
from bdk_runtime.channels.service import Channels
from bdk_runtime.timers import REMINDERS, wakes
from bdk_runtime.timers.reminders import StoredReminders, advanced, pending
from bdk_runtime.timers.service import Timers
from bdk_runtime.timers.tools import reminders_cancel, reminders_create, reminders_list
from tests.channels.support import agent, examples, received, running, until

CHANNEL = """
from bdk_channels import CustomChannel
channel = CustomChannel()
channel.said = []
channel.on_reply(lambda part, ctx: channel.said.append(part.text))
"""


@pytest.fixture
async def host(tmp_path):
    async with agent(tmp_path, {"bot/channels/chat.py": CHANNEL, **examples("schedules.md")}) as host:
        yield host


def timers(host, **services):
    return running(
        Timers(SimpleNamespace(host=host, services=services, server=SimpleNamespace(settings=ServerSettings())))
    )


async def context(host, origin=None, **options):
    receipt = await host.send(Send(message="hi", **options), origin or Origin())
    return host.context(await host.target().session(receipt.session_id))


async def drained(host):
    async def is_empty():
        return not await host.store.heads(REMINDERS)

    await until(is_empty)


async def test_a_reminder_wakes_its_session_and_replies_through_its_channel(host):
    ctx = await context(host, Origin(channel="chat", conversation="a", replies=True))
    reminder = await ctx.reminders.set("stretch", delay=0.05)
    async with running(Channels(host)), timers(host):
        said = host.project.values("channels")["chat"].said
        await until(lambda: f"echo: [Reminder {reminder.id}] stretch" in said)
    assert await ctx.reminders.list() == []


async def test_names_replace_and_cancel_and_reminders_die_with_their_session(host):
    ctx, other = await context(host), await context(host)
    await ctx.reminders.set("old", delay="1h", name="n")
    await ctx.reminders.set("new", delay="2h", name="n")
    soon = await ctx.reminders.set("soon", every="5m")
    assert [reminder.prompt for reminder in await ctx.reminders.list()] == ["soon", "new"]
    assert (await host.store.queue_stats(REMINDERS)).waiting == 2
    assert not await other.reminders.cancel(soon.id)
    assert [await ctx.reminders.cancel("n") for _ in range(2)] == [True, False]
    await host.target().delete(ctx.session.session_id)
    assert (await pending(host.store), await host.store.heads(REMINDERS)) == ([], [])


@pytest.mark.parametrize("options", [{"dry_run": True}, {"purpose": "eval"}])
async def test_a_rehearsal_sets_and_cancels_nothing_for_real(host, options):
    ctx, real = await context(host, **options), await context(host)
    await ctx.reminders.set("mine", delay=0)
    await ctx.reminders.set("theirs", delay=0, session_id=real.session.session_id)
    assert [reminder.prompt for reminder in await ctx.reminders.list()] == ["mine"]
    assert await host.store.heads(REMINDERS) == []
    kept = await real.reminders.set("kept", delay="1h")
    assert not await ctx.reminders.cancel(kept.id, session_id=kept.session_id)


async def test_a_cancellation_that_races_a_firing_harms_no_session(host):
    ctx = await context(host)
    async with timers(host):
        made = [await ctx.reminders.set("x", delay=0.002 * number) for number in range(20)]
        cancelled = await asyncio.gather(*(ctx.reminders.cancel(reminder.id) for reminder in made))
        await drained(host)
    assert len(await received(host, ctx.session.session_id)) == 1 + cancelled.count(False)


async def test_a_handler_decides_whether_to_wake(host):
    ctx = await context(host)
    await host.target().call_tool("watch_build", {"build": "7"}, session_id=await idle(host, ctx))
    [reminder] = await ctx.reminders.list()
    assert not await wakes.fire_by_hand(host, reminder)
    await ctx.kv.set("build/7", "green")
    assert await wakes.fire_by_hand(host, reminder)
    assert (await received(host, ctx.session.session_id))[-1].endswith("The build has finished: green.")
    assert await ctx.reminders.list() == []


async def idle(host, ctx):
    async for _ in host.target().stream(ctx.session.session_id, until_idle=True):
        pass
    return ctx.session.session_id


def test_missed_repeats_are_not_made_up_and_the_rhythm_holds():
    due = datetime(2030, 1, 1, tzinfo=UTC)
    once = advanced(Reminder(id="r", session_id="s", due=due, every=60, times=2), due.timestamp() + 250)
    assert once.due == due + timedelta(seconds=300)
    assert advanced(once, due.timestamp() + 300) is None


async def test_mistakes_name_their_cause(host):
    ctx = await context(host)
    for options, message in [
        ({"prompt": "x"}, "exactly one of"),
        ({"prompt": "x", "delay": 1, "cron": "@daily"}, "exactly one of"),
        ({"delay": 1}, "a prompt or a handler"),
        ({"handler": "none", "delay": 1}, "bot/reminders/none.py"),
        ({"prompt": "x", "at": "2001-01-01"}, "between now"),
        ({"prompt": "x", "delay": "999999999w"}, "five years"),
        ({"prompt": "x", "every": 0}, "a second or more"),
        ({"prompt": "x", "delay": 1, "times": 3}, "goes with every"),
        ({"prompt": "x" * 70_000, "delay": 1}, "64 KiB"),
        ({"prompt": "x", "delay": 1, "session_id": "ses_none"}, "no session"),
    ]:
        with pytest.raises(BdkError, match=message):
            await ctx.reminders.set(**options)
    with pytest.raises(BdkError, match="task session"):
        await (await context(host, Origin(mode="task"))).reminders.set("x", delay=1)
    assert await pending(host.store) == []


async def test_the_models_limits(host):
    ctx = await context(host)
    by_code = await ctx.reminders.set("secret", delay="1h")
    with pytest.raises(ToolError, match="no reminder"):
        await reminders_cancel(by_code.id, ctx)
    with pytest.raises(ToolError, match="a minute or more"):
        await reminders_create("x", ctx, every="5s")
    made = [await reminders_create("x", ctx, delay="1h", cron="", times=1) for _ in range(20)]
    with pytest.raises(ToolError, match="the limit"):
        await reminders_create("x", ctx, delay="1h")
    await reminders_cancel(made[0]["id"], ctx)
    assert (await reminders_list(ctx))["reminders"] == made[1:]


async def test_the_model_cannot_wake_itself_for_ever(host, monkeypatch):
    monkeypatch.setattr(wakes, "MAX_MODEL_WAKES", 2)
    ctx = await context(host)
    await reminders_create("again", ctx, every="1m")
    [reminder] = await ctx.reminders.list()
    assert [await wakes.fire_by_hand(host, reminder) for _ in range(3)] == [True, True, False]
    assert await ctx.reminders.list() == []


async def test_the_models_wakes_count_against_the_channels_caps(host):
    host.project.values("channels")["chat"].caps = Caps(per_conversation=1)
    ctx = await context(host, Origin(channel="chat", conversation="a"))
    for _ in range(2):
        await StoredReminders(ctx, by_model=True).set("x", delay=0)

    async def put_off():
        left = await ctx.reminders.list()
        woken = len(await received(host, ctx.session.session_id)) == 2
        return woken and len(left) == 1 and left[0].due > datetime.now(UTC) and left[0]

    async with running(Channels(host)) as channels, timers(host, channels=channels):
        assert (await until(put_off)).due.time() == datetime.min.time()
