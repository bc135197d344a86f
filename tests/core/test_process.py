import json
import os
import signal
import subprocess
import sys

import pytest

from tests.core.terminal import terminal

BDK = [sys.executable, "-m", "bdk"]


def start(env, *args):
    return subprocess.Popen([*BDK, *args], env=os.environ | env, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


@pytest.mark.parametrize(
    ("how", "number", "status"),
    [
        ("sleep", signal.SIGINT, 130),
        ("sleep", signal.SIGTERM, 143),
        ("block", signal.SIGINT, 130),
        ("serve", signal.SIGINT, 0),
    ],
)
def test_a_signal_lets_the_command_clean_up(sample_env, how, number, status):
    with start(sample_env, "wait", how) as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(number)
        stderr = process.communicate(timeout=60)[1]
    assert process.returncode == status
    assert b"cleaned up" in stderr
    assert b"Traceback" not in stderr


def test_a_reader_that_leaves_ends_the_command_quietly(sample_env):
    with start(sample_env, "flood", "--json") as process:
        assert json.loads(process.stdout.readline()) == {"n": 0}
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_closed_streams():
    assert subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *BDK, "version", "--json"]).returncode == 0


def test_questions_on_a_terminal(sample_env):
    with terminal([*BDK, "quiz"], sample_env) as screen:
        for question, answer in [("Name?", "Zoë"), ("Password?", "hunter2"), ("[y/N]", "what"), ("[y/N]", "Y")]:
            screen.expect(question)
            screen.type(answer + "\n")
        screen.expect("true")
        assert screen.process.wait(60) == 0
    assert screen.seen.count("hunter2") == 1, "only the result shows it"
    assert '"Zoë"' in screen.seen


@pytest.mark.parametrize(("answer", "status"), [("\x03", 130), ("\n", 1)])
def test_no_consent_changes_nothing(sample_env, tmp_path, answer, status):
    with terminal([*BDK, "touch", "file"], sample_env, tmp_path) as screen:
        screen.expect("Create them?")
        screen.type(answer)
        assert screen.process.wait(60) == status
    assert not (tmp_path / "file").exists()


def test_nobody_to_ask(bdk, sample_env, tmp_path):
    with terminal([*BDK, "quiz", "--non-interactive"], sample_env) as screen:
        screen.expect("Pass --name.")
        assert screen.process.wait(60) == 2
    assert "Pass --yes" in bdk("touch", "file").stderr
    assert not (tmp_path / "file").exists()
    assert bdk("touch", "file", "-y").returncode == 0
    assert (tmp_path / "file").exists()
