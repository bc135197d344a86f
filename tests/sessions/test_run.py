import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bdk.models import ToolCall
from bdk.testing import ScriptedModel, serve, write_project
from tests.server.support import eventually
from tests.sessions.agent import FILES, PNG, Agent


def answers(done):
    return [turn["assistantText"] for turn in done.json["trajectory"]["turns"]]


def test_a_local_run_is_saved_and_can_be_continued(local):
    (local.folder / "messages.json").write_text('\ufeff[\r\n"The weather in Oslo?"]\r\n', "utf-8")
    done = local.bdk("run", "--message", "- Thanks", "--messages-file", "messages.json", PYTHONPROFILEIMPORTTIME="1")
    assert (done.returncode, answers(done)) == (0, ["Result: Sunny in Oslo", "Echo: - Thanks"])
    assert '→ get_weather {"city": "Oslo"}' in done.stderr
    assert not re.search(r"\| +(httpx|rich|prompt_toolkit|fastapi)$", done.stderr, re.MULTILINE)

    trace = Path(done.json["trace"])
    assert (trace.parent, trace.stat().st_mode & 0o077) == (local.folder / ".bdk/traces", 0)
    trace.write_bytes(b"\xef\xbb\xbf" + trace.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert local.bdk("trajectory", "--events", trace).json == done.json["trajectory"]

    (local.folder / "photo.jpg").write_bytes(PNG)
    more = ["--session", done.json["sessionId"], "--message", "Look", "--image", "photo.jpg"]
    again = local.bdk("run", *more, "--no-events", "--no-stream")
    assert (answers(again), again.json["trace"], again.stderr.count("Echo")) == (["Echo: Look [image/png]"], None, 0)

    pruned = local.bdk("sessions", "prune", "--local", "--older-than", "0s", "--yes")
    assert pruned.stdout == "Deleted 1 session.\n"
    assert not trace.exists()


def test_a_dry_run_with_a_frozen_clock_on_a_server(served):
    done = served.bdk("run", "--message", "Book Oslo", "--dry-run", "--as-of", "2001-02-03T04:05:06Z")
    book, today = done.json["trajectory"]["turns"][0]["toolCalls"]
    assert (book["stubbed"], today["output"]) == (True, "2001-02-03")


def test_a_failed_turn_exits_1_and_holds_back_later_messages(served, tmp_path):
    done = served.bdk("run", "--message", "Fail", "--message", "Never", "--events", tmp_path / "new/trace", "--text")
    assert done.returncode == 1
    assert "[error]" in done.stdout
    assert "1 message unsent" in done.stderr
    assert "Never" not in (tmp_path / "new/trace").read_text()


def test_a_timeout_leaves_the_turn_running_on_the_server(served, http):
    done = served.bdk("run", "--message", "Hang", "--timeout-ms", "1000")
    assert (done.returncode, "1000 ms" in done.stderr) == (1, True)
    if done.stdout:  # A loaded machine may not have got as far as sending.
        assert http.post(f"/v1/session/{done.json['sessionId']}/stop").json()["stopped"]


def test_a_local_timeout_cancels_the_turn_and_says_so_everywhere(local):
    done = local.bdk("run", "--message", "Hang", "--timeout-ms", "400")
    assert (done.returncode, "400 ms" in done.stderr) == (1, True)
    if done.stdout:
        assert done.json["trajectory"]["turns"][0]["status"] == "cancelled"
        assert '"turn.failed"' in Path(done.json["trace"]).read_text()


def test_anothers_answer_does_not_count_as_ours(served, http):
    def running():
        return http.get("/v1/sessions?search=Hang on").json()["sessions"]

    with ThreadPoolExecutor() as pool:
        run = pool.submit(served.bdk, "run", "--message", "Hang on")
        (session,) = eventually(running)
        http.post(f"/v1/session/{session['sessionId']}", json={"message": "Mine"})
    done = run.result()
    assert (done.returncode, done.json["ok"]) == (1, False)
    assert served.bdk("sessions", "delete", session["sessionId"]).stdout == "Deleted 1 session.\n"
    assert not Path(done.json["trace"]).exists()


def test_a_parked_run_prints_the_command_that_answers_it(local):
    parked = local.bdk("run", "--message", "Refund order 7", "--state-root", "state")
    assert (parked.returncode, parked.json["approvals"][0]["args"]) == (1, {"order": "7"})
    command = shlex.split(re.search(r"bdk (approve .*)", parked.stderr)[1])
    done = local.bdk(*command, "--deny", "--reason", "Too late", "--json")
    (call,) = done.json["trajectory"]["turns"][0]["toolCalls"]
    assert (done.returncode, call["isError"], "Too late" in call["output"]) == (0, True, True)


def test_control_sequences_are_shown_as_text(served):
    done = served.bdk("run", "--message", "Escape")
    assert not re.search("[\x1b\x07\x9b]", done.stdout + done.stderr)
    assert done.json["trajectory"]["finalText"] == "a\x1b]0;title\x07b\x9b2J"


def test_call_prints_the_outcome_or_the_refusal(served):
    done = served.bdk("call", "refund", "--input", '{"order": "7"}', "--approve")
    assert (done.returncode, done.json["result"]) == (0, "refunded 7")
    refused = served.bdk("call", "nope")
    assert (refused.returncode, refused.json["ok"], refused.json["error"]) == (1, False, "unknown_tool")
    assert "Did you mean refund?" in served.bdk("call", "refnud").stderr


def test_a_bare_message_is_pointed_to_its_option(local):
    refused = local.bdk("run", "Hello")
    assert (refused.returncode, "after --message" in refused.stderr) == (2, True)


def test_a_broken_trace_is_named_by_line(local):
    event = {"type": "turn.started", "index": 0, "sessionId": "s", "at": "", "data": {}}
    done = local.bdk("trajectory", "--events", "-", input=json.dumps(event) + '\n{"type": "tur')
    assert (done.returncode, "-:2: not an event" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run", "nothing to send"),
        ("run --message x --as-of 2027-01-01", "with a zone"),
        ("chat --json", "Pass --message"),
        ("session x --events --json", "cannot be used together"),
        ("sessions prune --older-than 30d", "--yes"),
    ],
)
def test_usage_errors_exit_2(served, line, cause):
    done = served.bdk(*line.split())
    assert (done.returncode, cause in done.stderr, done.stdout) == (2, True, "")


def test_approve_shows_only_the_turn_that_waited(served):
    parked = served.bdk("run", "--message", "Hello", "--message", "Refund order 7").json
    (turn,) = served.bdk("approve", parked["sessionId"], "--json").json["trajectory"]["turns"]
    assert (turn["userText"], turn["assistantText"]) == ("Refund order 7", "Result: refunded 7")


def test_a_file_may_be_a_pipe(local):
    done = local.bdk("run", "--messages-file", "/dev/stdin", input='["Piped"]')
    assert answers(done) == ["Echo: Piped"]


def test_a_run_succeeds_though_nobody_reads_its_progress(local):
    reader, writer = os.pipe()
    os.close(reader)
    env = {name: value for name, value in (os.environ | local.env).items() if value and name != "PYTHONUNBUFFERED"}
    with os.fdopen(writer, "wb") as unread:
        argv = [sys.executable, "-m", "bdk", "run", "--message", "Hi"]
        done = subprocess.run(argv, cwd=local.folder, env=env, stdout=subprocess.PIPE, stderr=unread, check=False)
    assert (done.returncode, json.loads(done.stdout)["ok"]) == (0, True)


def test_a_call_whose_id_has_slashes_can_be_approved(tmp_path):
    odd = ToolCall("call_1__Cv8/+a//b=/", "refund", {"order": "7"})
    with ScriptedModel([odd, "Done."]).serve() as model, serve(write_project(tmp_path, FILES), env=model.env) as server:
        agent = Agent(tmp_path, model.env | {"BDK_CONFIG_DIR": str(tmp_path / "config")}, server.url)
        parked = agent.bdk("run", "--message", "Refund it").json
        assert parked["approvals"][0]["callId"] == odd.call_id
        assert agent.bdk("approve", parked["sessionId"], "--json").json["trajectory"]["finalText"] == "Done."


def test_deleting_a_session_that_another_command_runs(local):
    traces = local.folder / ".bdk/traces"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(local.bdk, "run", "--message", "Hang")
        eventually(lambda: list(traces.glob("*")))
        [trace] = traces.iterdir()
        deleted = local.bdk("sessions", "delete", trace.stem, "--local")
    assert (deleted.returncode, running.result().returncode, trace.exists()) == (0, 1, False), deleted
    assert local.bdk("sessions", "--local", "--json").json["sessions"] == []
