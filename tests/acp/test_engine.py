import asyncio
import json
import os
import re
from argparse import Namespace

import psutil
import pytest

from bdk.errors import InvalidError
from bdk.sessions import Caller, Send
from bdk.testing import Reply, ScriptedModel, call, run, serve, write_project
from bdk.testing.model import check_history
from bdk_acp import anonymous
from bdk_acp.engine.launch import read_launch
from bdk_acp.engine.model import CodingAgent
from bdk_client.client import Client
from bdk_runtime.host import open_agent
from bdk_runtime.sessions.state import SessionState
from tests.acp.support import PEERS, SCRIPTED, eventually, journal, opencode_settings, project

pytestmark = pytest.mark.heavy  # Coding agents run in bubblewrap.


async def settle(target, session_id):
    """The log once it is idle, checked to fold into a valid history."""
    events = [event async for event in target.stream(session_id, until_idle=True)]
    state = SessionState()
    for event in events:
        state.apply(event)
    if not state.turn:
        check_history(state.history.messages)
    return events


async def say(target, message, after=None, **fields):
    if after:
        fields |= {"session_id": after.session_id, "continuation_token": after.continuation_token}
    receipt = await target.send(Send(message=message, **fields))
    return receipt, await settle(target, receipt.session_id)


async def answer(target, receipt, approved):
    [approval] = (await target.session(receipt.session_id)).approvals
    await target.answer(receipt.session_id, approval.call_id, approved=approved)
    return await settle(target, receipt.session_id)


def of(events, kind, key):
    return [event.data[key] for event in events if event.type == kind]


def are_gone(pids):
    return not any(map(psutil.pid_exists, pids))


async def test_updates_become_events(tmp_path):
    async with open_agent(project(tmp_path, mode="auto")) as host:
        _, events = await say(host.target(), "look")
    assert journal(tmp_path, "mode") == ["auto"]
    assert of(events, "reasoning.completed", "text") == ["hm"]
    assert of(events, "message.completed", "text") == ["Looking.", "It says hello."]
    assert of(events, "action.result", "toolName") == ["acp_read"]
    assert of(events, "action.result", "output") == ["hello"]


async def test_half_a_character_does_not_fail_the_turn(tmp_path):
    async with open_agent(project(tmp_path)) as host, asyncio.timeout(60):
        _, events = await say(host.target(), "halves")
    assert of(events, "message.completed", "text") == ["Cut ?", "Done."]
    assert of(events, "action.result", "output") == ["?"]


async def test_the_agents_tools_take_the_runtimes_path(tmp_path):
    async with open_agent(project(tmp_path, tools=True)) as host:
        target = host.target()
        receipt, _ = await say(target, "call travel")
        events = await answer(target, receipt, True)
        assert of(events, "action.started", "toolName") == of(events, "action.result", "toolName") == ["travel"]
        assert of(events, "turn.completed", "text") == ["Booked Oslo"]
        _, events = await say(target, "call travel", dry_run=True)
        assert of(events, "action.result", "stubbed") == [True]


@pytest.mark.parametrize(("approved", "text"), [(True, "edited"), (False, "left alone")])
async def test_a_permission_request_is_an_approval(tmp_path, approved, text):
    async with open_agent(project(tmp_path)) as host:
        receipt, events = await say(host.target(), "edit")
        assert of(events, "approval.requested", "args") == [{"title": "Edit a.txt", "input": {"path": "a.txt"}}]
        events = await answer(host.target(), receipt, approved)
    assert of(events, "turn.completed", "text") == [text]
    assert journal(tmp_path, "edited") == [True] * approved


async def test_an_approval_outlasts_a_restart(tmp_path):
    async with open_agent(project(tmp_path)) as host:
        receipt, _ = await say(host.target(), "edit")
    assert journal(tmp_path, "edited") == []
    async with open_agent(tmp_path) as host:
        events = await answer(host.target(), receipt, True)
    assert of(events, "turn.completed", "text") == ["edited"]
    assert journal(tmp_path, "edited") == [True]


async def test_an_action_that_asks_twice_gets_through_restarts(tmp_path):
    async with open_agent(project(tmp_path)) as host:
        receipt, _ = await say(host.target(), "twice")
    for _ in range(2):
        async with open_agent(tmp_path) as host:
            events = await answer(host.target(), receipt, True)
    assert of(events, "turn.completed", "text") == ["copied"]


async def test_an_approved_action_may_call_the_agents_tools(tmp_path):
    async with open_agent(project(tmp_path, tools=True)) as host, asyncio.timeout(60):
        receipt, _ = await say(host.target(), "nested")
        events = await answer(host.target(), receipt, True)
    assert of(events, "action.result", "toolName") == ["acp_request_other", "weather", "acp_other"]
    assert of(events, "turn.completed", "text") == ["Cold in Oslo"]


async def test_a_long_wait_for_an_approval_holds_no_process(tmp_path, monkeypatch):
    monkeypatch.setattr("bdk_acp.engine.model.PARKED_SECONDS", 0)
    others = set(psutil.Process().children())
    async with open_agent(project(tmp_path, tools=True)) as host:
        receipt, _ = await say(host.target(), "call travel")
        await eventually(lambda: set(psutil.Process().children()) <= others)
        events = await answer(host.target(), receipt, True)
    assert of(events, "action.result", "output") == ["Booked Oslo"]
    assert "Result of travel: Booked Oslo" in of(events, "turn.completed", "text")[0]


async def test_allowed_kinds_need_no_approval_but_a_dry_run_refuses_them(tmp_path):
    async with open_agent(project(tmp_path, allow=["edit"])) as host:
        await say(host.target(), "edit", dry_run=True)
        assert journal(tmp_path, "edited") == []
        _, events = await say(host.target(), "edit")
    assert of(events, "action.result", "toolName") == ["acp_edit"]
    assert journal(tmp_path, "edited") == [True]


@pytest.mark.parametrize("loads", [True, False])
async def test_a_follow_up_has_its_context(tmp_path, loads):
    async with open_agent(project(tmp_path, command=SCRIPTED + ["--loads"] * loads)) as host:
        receipt, _ = await say(host.target(), "one")
        _, events = await say(host.target(), "two", receipt)
    first, second = of(events, "turn.completed", "text")
    assert "Be brief." in first
    assert second == "heard: two" if loads else "User: one" in second
    assert journal(tmp_path, "mode") == ["default"] * 2


async def test_stop_cancels_and_ends_every_process(tmp_path):
    async with open_agent(project(tmp_path)) as host:
        receipt = await host.target().send(Send(message="hang"))
        [pids] = await eventually(lambda: journal(tmp_path, "pids"))
        await host.target().stop(receipt.session_id)
        assert of(await settle(host.target(), receipt.session_id), "turn.failed", "status") == ["cancelled"]
        await eventually(lambda: are_gone(pids))
    assert "session/cancel" in journal(tmp_path, "method")


async def test_failures_name_their_cause_and_secrets_stay_here(tmp_path, monkeypatch):
    monkeypatch.setenv("MEANT", "yes")
    monkeypatch.setenv("OTHER_KEY", "no")
    async with open_agent(project(tmp_path, env=["MEANT"])) as host:
        [text] = of((await say(host.target(), "env"))[1], "turn.completed", "text")
        assert {"MEANT", "OTHER_KEY"} & set(json.loads(text)) == {"MEANT"}
        for target, order, cause in [
            (host.target(), "die", "out of luck"),
            (host.target(), "refuse", "refused to go on"),
            (host.target(Caller("anonymous")), "hi", "--allow-anonymous-grokbot"),
        ]:
            assert cause in of((await say(target, order))[1], "turn.failed", "message")[0]


@pytest.mark.parametrize("sandbox", [True, False])
async def test_the_sandbox_hides_secrets_and_other_sessions(tmp_path, monkeypatch, sandbox):
    monkeypatch.setenv("BDK_CONFIG_DIR", str(tmp_path / "config"))
    write_project(tmp_path, {"p/.env": "MADE_UP=env\n", "config/key": "key\n"})
    async with open_agent(project(tmp_path / "p", cwd=None, sandbox=sandbox)) as host:
        other = write_project(host.workspaces.path("ses_other"), {"note": "theirs\n"})
        order = f"cat own {tmp_path}/p/.env {tmp_path}/config/key ../{other.name}/note"
        _, events = await say(host.target(), order, workspace_files={"own": "mine\n"})
    [text] = of(events, "turn.completed", "text")
    assert text.split() == (["mine"] if sandbox else ["mine", "MADE_UP=env", "key", "theirs"])


async def test_a_peer_does_not_carry_anonymous_callers_in(tmp_path):
    folder = write_project(tmp_path, {"bot/instructions.md": "Be brief."})
    async with open_agent(folder, model=CodingAgent("acp/opencode")) as host:
        anonymous.settle(Namespace(host=host, server=Namespace(settings=Namespace(options={}, anonymous=True))))
        _, events = await say(host.target(Caller("agent:front")), "hi")
    assert "--allow-anonymous-grokbot" in of(events, "turn.failed", "message")[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "cannot start"),
        ({"command": "x y"}, "list"),
        ({"temperature": 1}, "no option"),
        ({"allow": ["x"]}, "wrong"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(InvalidError, match=cause):
        read_launch("acp/mine", options)


async def test_a_killed_server_leaves_no_process_and_repeats_nothing(tmp_path):
    refused = run("serve", "--dir", project(tmp_path), "--port=0", "--allow-anonymous")
    assert (refused.returncode, "--allow-anonymous-grokbot" in refused.stderr) == (2, True)
    with serve(tmp_path, "--allow-anonymous", "--allow-anonymous-grokbot") as server:
        async with Client(server.url) as client:
            receipt = await client.send(Send(message="hang"))
        [pids] = await eventually(lambda: journal(tmp_path, "pids"))
        server.process.kill()
        await eventually(lambda: are_gone(pids))
    with serve(tmp_path) as server:
        async with Client(server.url) as client:
            events = await settle(client, receipt.session_id)
    assert "was not repeated" in of(events, "turn.failed", "message")[0]
    assert journal(tmp_path, "method").count("session/prompt") == 1


async def test_turns_through_opencode(tmp_path, monkeypatch):
    write = call("bash", command="echo hi > note.txt", description="Write a note")
    steps = [Reply("Checking.", [call("bdk_weather", city="Oslo")]), write, "It is cold.", "Still cold."]
    model = ScriptedModel(lambda request: steps.pop(0) if request.tools else "A title")
    with model.serve() as server:
        settings = opencode_settings(tmp_path / "home", server.url)
        for name, value in (settings | {"PATH": f"{PEERS}{os.pathsep}{os.environ['PATH']}"}).items():
            monkeypatch.setenv(name, value)
        async with open_agent(project(tmp_path / "p", "acp/opencode", tools=True, env=list(settings))) as host:
            target = host.target()
            receipt, events = await say(target, "Weather?")
            note = host.workspaces.path(receipt.session_id) / "note.txt"
            assert of(events, "approval.requested", "toolName") == ["acp_request_execute"], events[-2]
            assert not note.exists()
            await answer(target, receipt, True)
            _, events = await say(target, "And now?", receipt)
    assert note.read_text() == "hi\n"
    assert of(events, "turn.completed", "text") == ["It is cold.", "Still cold."]
    assert of(events, "action.result", "toolName") == ["weather", "acp_request_execute"]
    last = [request for request in model.requests if request.tools][-1]
    assert "Be brief." in last.messages[0].text
    assert "Cold in Oslo" in [message.text for message in last.messages]
    assert last.messages[-1].text == "And now?"


def test_validate_finds_bad_options(tmp_path):
    done = run("validate", "--dir", project(tmp_path, temperature=1))
    assert done.returncode != 0
    assert "no option 'temperature'" in done.stdout + done.stderr


def test_opencode_goes_on_after_a_later_bdk_approve(tmp_path):
    write = call("bash", command="echo hi >> note.txt", description="Write a note")
    steps = [write, write, "Written."]
    model = ScriptedModel(lambda request: steps.pop(0) if request.tools else "A title")
    with model.serve() as server:
        settings = opencode_settings(tmp_path / "home", server.url)
        env = settings | {"PATH": f"{PEERS}{os.pathsep}{os.environ['PATH']}"}
        folder = project(tmp_path / "p", "acp/opencode", env=list(settings), cwd=".")
        parked = run("run", "--message=Write", cwd=folder, env=env)
        assert not (folder / "note.txt").exists()
        done = run("approve", *re.search(r"bdk approve (\w+) (\w+)", parked.stderr).groups(), cwd=folder, env=env)
    assert "Written." in done.stdout, done
    assert (folder / "note.txt").read_text() == "hi\n"
    assert "same call again" in [request for request in model.requests if request.tools][1].messages[-1].text
