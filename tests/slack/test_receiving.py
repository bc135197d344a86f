"""Acknowledging, reconnecting and caps, with the agent in this process."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from bdk.errors import UnavailableError
from bdk_runtime.channels import INBOX
from bdk_runtime.channels.inbox import StoredInbox
from bdk_runtime.channels.service import Channels
from bdk_slack import connection
from tests.channels.support import agent, running, until
from tests.slack.stand_in import BOT, Slack

FILES = {
    "bot/channels/slack.py": "from bdk.channels import Caps\nfrom bdk_slack import SlackChannel\n"
    "channel = SlackChannel(allow_bots=True, caps=Caps(per_conversation=2))"
}


@pytest.fixture
def slack(monkeypatch):
    with Slack() as slack:
        for name, value in slack.env.items():
            monkeypatch.setenv(name, value)
        yield slack


@asynccontextmanager
async def listening(folder):
    """Connected, with nobody working on the inbox."""
    async with agent(folder, FILES) as host:
        channel, inbox = host.project.values("channels")["slack"], StoredInbox(host, "slack")
        await channel.start(inbox)
        yield channel, inbox


async def waiting(inbox):
    return (await inbox.host.store.queue_stats(INBOX)).waiting


async def test_an_event_is_acknowledged_once_stored_and_a_restart_does_not_forget_it(tmp_path, slack):
    async with listening(tmp_path) as (_, inbox):
        accept, refused = inbox.accept, asyncio.Event()

        async def full_disk(delivery):
            refused.set()
            raise UnavailableError("The disk is full.")

        inbox.accept = full_disk
        slack.mention("one")
        await refused.wait()
        inbox.accept = accept
        slack.mention("two")
        await until(lambda: slack.ack_seconds and waiting(inbox))
        await until(lambda: all("two" not in str(each) for each in list(slack.unacknowledged.values())))
        assert (len(slack.unacknowledged), await waiting(inbox)) == (1, 1)
    await until(lambda: not slack.sockets)
    slack.event(slack.messages[1] | {"type": "message"})
    async with listening(tmp_path) as (_, inbox):
        await until(lambda: len(slack.ack_seconds) == 3)
        assert await waiting(inbox) == 2


async def test_failed_connections_show_in_health_and_are_retried_ever_more_slowly(tmp_path, slack, monkeypatch):
    pauses, states = [], []

    class Observed(connection.Backoff):
        def failed(self):
            pauses.append(super().failed())
            states.append(channel._connection.health())
            return 0

    monkeypatch.setattr(connection, "Backoff", Observed)
    slack.faults["apps.connections.open"] += ["invalid_auth"] * 5
    async with listening(tmp_path) as (channel, _):
        await until(lambda: channel._connection.health().ok)
        assert (await channel.health()).details == {"state": "connected", "connections": 1, "reconnects": 5}
    assert pauses == sorted(set(pauses))
    assert pauses[-1] > 2
    assert [(state.ok, "invalid_auth" in state.details["error"]) for state in states] == [(False, True)] * 5


@pytest.mark.parametrize("sender", [{"user": "UROBOT"}, {"bot_id": "B9"}])
async def test_an_exchange_with_a_bot_ends_at_the_cap_and_the_agent_never_answers_itself(tmp_path, slack, sender):
    async with agent(tmp_path, FILES) as host, running(Channels(host)):

        async def is_quiet():
            store = host.store
            busy = slack.unacknowledged or await store.heads(INBOX) or await store.held_sessions()
            return not (busy or await store.heads("outbox"))

        own, thread = slack.mention("me", user=BOT, bot_id="B1"), None
        for _ in range(5):
            thread = slack.mention("again", thread=thread, **sender)
            await until(is_quiet)
    assert ["today's limit" in each["text"] for each in slack.replies(thread)] == [False, False, True]
    assert slack.replies(own) == []
