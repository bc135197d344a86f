import asyncio
import json
import shutil

import pytest
from hypothesis import given

from bdk.models import ContextOverflowError, ModelError, ModelRequest, UserMessage
from bdk.redaction import Redactor
from bdk.testing import ScriptedModel, call
from bdk_evals.recordings import Recording, ReplayMissError
from bdk_runtime.turns.deltas import NoDeltas
from tests.evals.support import evaluate, missed, project, respond
from tests.faults.test_parsers import damaged

SECRET = "sk-very-secret-1"
CASES = f"""
@case
async def ticket(t):
    await t.send("Open a ticket")
    t.called_tool("close_ticket", output=True)
    await t.send("My key is {SECRET}")
    t.judge.closed_qa("is polite", on=t.reply + " sunny")
    await t.send("Weather in Oslo")
    t.max_tool_calls(9)
"""


@pytest.fixture
async def recorded(tmp_path, monkeypatch):
    root = project(tmp_path / "first", CASES)
    with monkeypatch.context() as patch:
        patch.setenv("SHOP_API_KEY", SECRET)
        assert (await evaluate(root, ScriptedModel(respond), record=True))["ticket"].verdict == "passed"
    return root


async def test_a_replay_needs_no_model_even_in_another_folder(recorded, tmp_path):
    assert SECRET not in (recorded / "evals/recordings/a/ticket.json").read_text()
    moved = shutil.copytree(recorded, tmp_path / "second", ignore=shutil.ignore_patterns(".bdk"))
    result = (await evaluate(moved, replay=True))["ticket"]
    assert (result.verdict, result.error, missed(result), result.source) == ("passed", None, [], "recording")


async def test_recording_again_changes_nothing_and_a_failure_keeps_the_old(recorded, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", SECRET)
    file = recorded / "evals/recordings/a/ticket.json"
    before = file.read_text()
    await evaluate(recorded, ScriptedModel(respond), record=True)
    assert file.read_text() == before
    result = (await evaluate(recorded, ScriptedModel(lambda _: ModelError("down")), record=True))["ticket"]
    assert (result.verdict, file.read_text()) == ("failed", before)


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("bot/instructions.md", "brief", "wordy", "the instructions changed"),
        ("bot/tools/all.py", "Current weather", "Weather", "the tools changed"),
        ("bot/tools/all.py", "sunny in", "wet in", "tool results changed"),
        ("evals/a.eval.py", "Oslo", "Rome", "messages"),
        ("evals/a.eval.py", "polite", "rude", "messages"),
        ("evals/a.eval.py", "def ticket", "def other", "no recording"),
        ("evals/recordings/a/ticket.json", '"format": 1', '"format": 2', "format is 2"),
    ],
)
async def test_a_change_is_a_miss(recorded, file, old, new, cause):
    (recorded / file).write_text((recorded / file).read_text().replace(old, new))
    model = ScriptedModel(respond)
    (result,) = (await evaluate(recorded, model, replay=True)).values()
    assert (result.verdict, result.error_code, model.requests) == ("failed", "replay_miss", [])
    assert cause in result.error


SHOOT = """from bdk import WithImages, tool
@tool
def shoot() -> WithImages:
    'Shoot.'
    return WithImages("Taken.", [b"\\x89PNG day"])
"""


async def test_another_image_from_a_tool_is_a_miss(tmp_path):
    source = "@case\nasync def x(t):\n    await t.send('Look')\n    t.succeeded()"
    root = project(tmp_path, source, {"bot/tools/shoot.py": SHOOT})
    await evaluate(root, ScriptedModel([call("shoot"), "Bright."]), record=True)
    assert (await evaluate(root, replay=True))["x"].verdict == "passed"
    project(root, source, {"bot/tools/shoot.py": SHOOT.replace("day", "night")})
    assert "tool results changed" in (await evaluate(root, replay=True))["x"].error


def test_a_damaged_recording_is_played_or_is_a_miss(tmp_path):
    file, request = tmp_path / "evals/recordings/x.json", ModelRequest(instructions="", messages=[UserMessage("Hi")])

    def ask(*, replaying):
        recording = Recording(tmp_path, tmp_path, "x", Redactor(), replaying=replaying)
        model = recording.model("a/b", lambda: ScriptedModel([call("look", at="it")]))
        return recording, asyncio.run(model.respond(request, NoDeltas()))

    ask(replaying=False)[0].save()

    @given(damaged(json.loads(file.read_text())))
    def check(document):
        file.write_text(json.dumps(document))
        try:
            outcome = all(isinstance(each.tool_name, str) for each in ask(replaying=True)[1].message.calls)
        except (ReplayMissError, ModelError) as error:
            outcome = "--record" in str(error)
        assert outcome

    check()


@pytest.mark.parametrize("refusal", [ModelError(f"No images for {SECRET}."), ContextOverflowError("Too long.")])
async def test_a_refusal_that_the_turn_gets_over_is_replayed(tmp_path, monkeypatch, refusal):
    monkeypatch.setenv("SHOP_API_KEY", SECRET)
    source = "@case\nasync def x(t):\n    await t.send('Hi')\n    await t.send('Look')\n    t.succeeded()"
    root = project(tmp_path, source, {"bot/tools/shoot.py": SHOOT})
    model = ScriptedModel(["Hello.", call("shoot"), refusal, "Dark.", "Dark."])
    assert (await evaluate(root, model, record=True))["x"].verdict == "passed"
    assert SECRET not in (before := (root / "evals/recordings/a/x.json").read_text())
    replayed = (await evaluate(root, replay=True))["x"]
    assert (replayed.verdict, replayed.error) == ("passed", None)

    await evaluate(root, ScriptedModel(["Hello.", call("shoot"), refusal, ModelError("Bad key.")]), record=True)
    assert (root / "evals/recordings/a/x.json").read_text() == before
