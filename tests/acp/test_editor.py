"""`bdk acp`, driven by the official client."""

import asyncio
import json

import pytest
from acp import RequestError, schema, spawn_agent_process

from bdk.interpreter import launch_for
from bdk.models import ModelError
from bdk.testing import Gate, Reply, ScriptedModel, call, run, write_project
from tests.acp.support import TOOLS

FILES = {"bot/instructions.md": "Be brief.", "bot/tools/trips.py": TOOLS + "\nprint('noise')"}


class Editor:
    def __init__(self):
        self.updates, self.choices = [], ["allow_once", "reject_once"]

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        kind = self.choices.pop(0)
        [chosen] = [option.option_id for option in options if option.kind == kind]
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen))


@pytest.mark.heavy
async def test_an_editor_prompts_approves_and_cancels(tmp_path):
    gate, editor = Gate(), Editor()
    trips = [call("travel", city="Oslo"), call("travel", city="Rome")]
    model = ScriptedModel([trips, "One is booked.", Reply(gate=gate), ModelError("no credit"), "Back again."])
    launch = launch_for(None, "acp", "--dir", str(write_project(tmp_path, FILES)))
    with model.serve() as server:
        async with spawn_agent_process(editor, *launch.argv, env=launch.env | server.env) as (agent, _):
            await agent.initialize(protocol_version=1)
            session = (await agent.new_session(cwd=str(tmp_path), mcp_servers=[])).session_id

            async def prompt(text):
                return (
                    await agent.prompt(session_id=session, prompt=[schema.TextContentBlock(type="text", text=text)])
                ).stop_reason

            assert await prompt("Book both") == "end_turn"
            held = asyncio.create_task(prompt("Wait"))
            await gate.reached()
            await agent.cancel(session_id=session)
            assert await held == "cancelled"
            with pytest.raises(RequestError, match="no credit"):
                await prompt("Fail")
        later = Editor()
        async with spawn_agent_process(later, *launch.argv, env=launch.env | server.env) as (agent, _):
            await agent.initialize(protocol_version=1)
            await agent.load_session(cwd=str(tmp_path), session_id=session, mcp_servers=[])
            assert await prompt("Again") == "end_turn"
    said = [each.content.text for each in later.updates if each.session_update.endswith("message_chunk")]
    assert said[:4] == ["Book both", "One is booked.", "Wait", "Fail"]
    assert "".join(said[4:]) == "Back again."
    text = "".join(each.content.text for each in editor.updates if each.session_update == "agent_message_chunk")
    assert text.split() == ["One", "is", "booked."]
    statuses = [each.status for each in editor.updates if each.session_update == "tool_call_update"]
    assert statuses == ["in_progress", "completed", "failed"]
    assert model.requests[-1].messages[0].text == "Book both"


def test_stdout_holds_only_protocol(tmp_path):
    done = run("acp", "--dir", write_project(tmp_path, FILES), input='\n{"method":"session/cancel"}\n{oops\r\n')
    assert "Traceback" not in done.stderr
    assert (done.returncode, done.json["error"]["code"]) == (0, -32700)


def test_a_message_over_the_limit_is_one_line_of_error(tmp_path):
    done = run("acp", "--dir", write_project(tmp_path, {"bot/instructions.md": "Hi."}), input="x" * (2**25 + 1))
    assert (done.returncode, done.stderr) == (1, "error: A line of input is over the limit of 32 MiB.\n")


def test_odd_messages_get_an_answer_and_no_traceback(tmp_path):
    async def converse(editor):
        async def ask(method, params):
            editor.stdin.write(json.dumps({"id": 1, "method": method, "params": params}).encode() + b"\n")
            while "id" not in (answer := json.loads(await editor.stdout.readline())):
                continue
            return answer

        place = {"cwd": "/", "mcpServers": []}
        thread = (await ask("session/new", place))["result"]
        blocks = [
            {"type": "image", "data": "AAAA", "mime_type": "image/png"},
            {"type": "resource_link", "uri": "a", "name": "b", "resource": None},
        ]
        odd = [None, [1], 5, {"sessionId": []}, {"session_id": "x", **place}]
        for params in [*odd, *(thread | {"prompt": [block]} for block in [*blocks, *odd])]:
            editor.stdin.write(json.dumps({"method": "session/cancel", "params": params}).encode() + b"\n")
            for method in ("session/new", "session/load", "session/prompt"):
                assert (await ask(method, params)).get("error", {}).get("code") in (None, -32602)
        return (await editor.communicate(b""))[1]

    async def main(env):
        launch = launch_for(None, "acp", "--dir", str(write_project(tmp_path, FILES)))
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        return await converse(await asyncio.create_subprocess_exec(*launch.argv, env=launch.env | env, **pipes))

    with ScriptedModel(lambda _: "Seen.").serve() as server:
        assert b"Traceback" not in asyncio.run(main(server.env))
