import shlex

from bdk.models import ToolResult
from bdk.sessions import Send
from bdk.testing import ScriptedModel, call, run, write_project
from bdk_runtime.host import open_agent
from tests import manual


def test_the_quickstart(tmp_path):
    def respond(request):
        last = request.messages[-1]
        if isinstance(last, ToolResult):
            return f"It is {last.text}."
        return call("current_time", timezone="Asia/Tokyo") if "Tokyo" in last.text else call("count_words", text="a b")

    init, _, *commands = "".join(manual.blocks("quickstart.md", "sh")[:2]).splitlines()
    assert run(*init.split()[1:], "--no-install", cwd=tmp_path).returncode == 0
    project = write_project(tmp_path / "my-agent", manual.files("quickstart.md"))
    with ScriptedModel(respond).serve() as model:
        results = [run(*shlex.split(command)[1:], cwd=project, env=model.env) for command in commands]
    for result, phrase in zip(results, ["JST", "ok", '"result": 3', "It is 2."], strict=True):
        assert phrase in result.stdout, result


def test_the_quickstarts_reviewer(tmp_path):
    init, enter, evaluate = map(shlex.split, manual.blocks("quickstart.md", "sh")[-1].splitlines())
    assert run(*init[1:], "--no-install", cwd=tmp_path).returncode == 0
    assert "2 passed, 0 failed" in run(*evaluate[1:], cwd=tmp_path / enter[1]).stdout
    checked = run("validate", cwd=tmp_path / enter[1], env={"GITHUB_WEBHOOK_SECRET": None})
    assert "GITHUB_WEBHOOK_SECRET is not set" in checked.stdout


async def test_the_examples_of_turns(tmp_path):
    write_project(tmp_path, {"bot/instructions.md": "Help.", **manual.files("turns.md")})
    grade = '{"urgency":5,"reason":"late"}'
    model = ScriptedModel(
        [call("delegate", subagent="grader", task="Late!"), grade, call("refund", order="7"), "Done."]
    )
    async with open_agent(tmp_path, model=model) as host:
        target = host.target()
        session_id = (await target.send(Send(message="Hi"))).session_id
        async for event in target.stream(session_id):
            if event.type == "approval.requested":
                await target.answer(session_id, event.data["callId"], approved=True)
            elif event.type == "turn.completed":
                break
    assert [message.text for message in model.requests[-1].messages[2::2]] == [grade, "Refunded 7."]
    async with open_agent(tmp_path, model=model) as host:
        assert await host.context().kv.get("tokens") == 20
