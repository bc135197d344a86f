"""Schedules and reminders through a real server."""

import asyncio
import time
from contextlib import contextmanager

import httpx
import pytest

from bdk.models import ToolResult
from bdk.store import Put
from bdk.testing import Gate, Reply, ScriptedModel, call, serve, write_project
from bdk_runtime.sqlite.store import open_store
from tests import manual
from tests.channels.support import echo, examples, last_said, wait_for

LOG = """
from pathlib import Path
from bdk_channels import CustomChannel
channel = CustomChannel()

@channel.on_reply
def reply(part, ctx):
    with (ctx.host.project.root / "said.txt").open("a") as file:
        print(part.item.to, part.text, file=file)
"""
FILES = {
    "bot/instructions.md": "Help.",
    "bot/agent.py": "from bdk import Agent\nagent = Agent(tools=['reminders'])",
    "bot/channels/log.py": LOG,
    "bot/schedules/digest.md": manual.blocks("schedules.md", "markdown")[0],
    "bot/schedules/ops/year.md": "---\ncron: '@yearly'\ngrace: 31d\nchannel: log\nto: '#ops'\n---\nHappy new year.",
    **examples("schedules.md"),
}


def respond(request):
    if (said := last_said(request)).startswith("remind ") and not isinstance(request.messages[-1], ToolResult):
        return call("reminders_create", prompt="stretch", delay=said.split()[1])
    return echo(request)


@contextmanager
def served(folder, model, *args):
    with serve(folder, *args, env=model.env) as server, httpx.Client(base_url=server.url, timeout=60) as client:
        client.process = server.process
        yield client


@pytest.fixture
def model():
    with ScriptedModel(respond).serve() as server:
        yield server


def ask(client, message):
    session_id = client.post("/v1/session", json={"message": message}).json()["sessionId"]
    client.get(f"/v1/session/{session_id}/stream?until=idle")
    return session_id


def said(client, session_id, kind="turn.completed"):
    events = client.get(f"/v1/session/{session_id}/events?format=json").json()["events"]
    return [event["data"]["text"] for event in events if event["type"] == kind]


def test_under_dev_everything_fires_by_hand(tmp_path, model):
    with served(write_project(tmp_path, FILES), model, "--dev") as client:
        session_id = ask(client, "remind 0s")
        listed = client.get("/v1/dev/schedules").json()["schedules"]
        assert {each["id"]: each["zone"] for each in listed} == {
            "digest": "Europe/Paris",
            "ops/year": "UTC",
            "backlog": "UTC",
        }
        digest = client.post("/v1/dev/schedules/digest").json()["sessionId"]
        assert "session.completed" in client.get(f"/v1/session/{digest}/stream?until=idle").text
        assert client.post("/v1/dev/schedules/backlog").json()["sessionId"] is None
        assert client.post("/v1/dev/schedules/none").json()["error"] == "unknown_schedule"
        client.post("/v1/dev/schedules/ops/year")
        posts = tmp_path / "said.txt"
        wait_for(lambda: posts.exists() and posts.read_text() == "#ops echo: Happy new year.\n")

        [reminder] = client.get("/v1/dev/reminders").json()["reminders"]
        assert client.post(f"/v1/dev/reminders/{reminder['id']}").json()["woke"]
        wait_for(lambda: said(client, session_id)[1:] == [f"echo: [Reminder {reminder['id']}] stretch"])
        assert client.post(f"/v1/dev/reminders/{reminder['id']}").status_code == 404

        ask(client, "remind 1h")
        assert len(client.post("/v1/dev/reminders").json()["fired"]) == 1
        for _ in range(3):
            ask(client, "remind 1h")
        first = client.get("/v1/reminders").json()["reminders"][0]["id"]
        assert [client.delete(path).json()["cancelled"] for path in (f"/v1/reminders/{first}", "/v1/reminders")] == [
            1,
            2,
        ]
        assert client.get("/v1/reminders").json()["reminders"] == []


def test_a_missed_firing_and_a_reminder_each_happen_once_across_sigkills(tmp_path, model):
    # Half an hour from now either way, so that no further firing falls within the test.
    cron = f"{(time.gmtime().tm_min + 30) % 60} * * * *"
    write_project(tmp_path, {name: FILES[name] for name in ("bot/instructions.md", "bot/agent.py")})
    write_project(tmp_path, {"bot/schedules/tick.md": f"---\ncron: {cron}\n---\nTick."})

    async def as_if_last_served_yesterday():
        async with open_store(f"sqlite://{tmp_path / '.bdk'}") as store:
            await store.write(Put("schedules", "tick", {"timing": [cron, "UTC"], "until": time.time() - 86_400}))

    def ticks(client):
        return [each["sessionId"] for each in client.get("/v1/sessions").json()["sessions"] if each["title"] == "tick"]

    asyncio.run(as_if_last_served_yesterday())
    with served(tmp_path, model, "--no-schedules") as client:
        session_id = ask(client, "remind 1s")
        assert ticks(client) == []
        assert client.post("/v1/dev/schedules/tick").status_code == 404
        client.process.kill()

    gate = Gate()
    with ScriptedModel(lambda request: Reply("cut off", gate=gate)).serve() as stuck, served(tmp_path, stuck) as client:
        wait_for(lambda: ticks(client) and len(said(client, session_id, "message.received")) == 2)
        client.process.kill()
        gate.open()

    with served(tmp_path, model) as client:
        [tick] = ticks(client)
        assert wait_for(lambda: said(client, tick)) == ["echo: Tick."]
        wait_for(lambda: len(said(client, session_id)) == 2)
        assert len(said(client, session_id, "message.received")) == 2
        assert client.get("/v1/reminders").json()["reminders"] == []
