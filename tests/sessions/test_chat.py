import io
import os
import re
import signal
import sys

import pexpect
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdk.events import Event
from bdk_sessions.markdown_view import MarkdownView, split_settled


@pytest.fixture
def terminal():
    children = []

    def spawn(agent, *args):
        env = {**os.environ, **agent.env, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        argv = ["-m", "bdk", *args, "--url", agent.url]
        env = {name: value for name, value in env.items() if value is not None}
        children.append(pexpect.spawn(sys.executable, argv, env=env, cwd=agent.folder, encoding="utf-8", timeout=60))
        return children[-1]

    yield spawn
    for child in children:
        child.close(force=True)


def type_line(child, text):
    child.expect_exact("\x1b[?2004h")  # The editor turns bracketed paste on when it is ready.
    child.send(f"{text}\r")


def test_piped_lines_are_turns_and_resume_replays_them(served):
    done = served.bdk("chat", input="\ufeffOne\r\n\r\nThe weather in Oslo?")
    assert (done.returncode, done.stdout) == (0, "Echo: One\nResult: Sunny in Oslo\n")
    resumed = served.bdk("resume", "--message", "Two")
    assert resumed.stdout == "> One\nEcho: One\n> The weather in Oslo?\nResult: Sunny in Oslo\nEcho: Two\n"
    session_id = re.search(r"ses_\w+", done.stderr)[0]
    outcome = served.bdk("chat", "--session", session_id, "--json", "--message", "Three").json
    assert (outcome["sessionId"], len(outcome["trajectory"]["turns"])) == (session_id, 1)


def test_a_terminal_chat_stops_turns_asks_for_approval_and_keeps_history(served, http, terminal):
    chat = terminal(served, "chat", "--message", "Hang")
    chat.expect_exact("Thinking it over")
    chat.sendintr()
    chat.expect_exact("stopped")
    type_line(chat, "Refund order 7")
    chat.expect_exact('"order": "7"')
    type_line(chat, "later")
    chat.expect_exact("The turn waits")
    type_line(chat, "/approvals")
    chat.expect_exact('"order": "7"')
    type_line(chat, "y")
    chat.expect_exact("refunded 7")

    session_id = http.get("/v1/sessions").json()["sessions"][0]["sessionId"]
    chat.expect_exact("\x1b[?2004h")
    http.post(f"/v1/session/{session_id}", json={"message": "From elsewhere"})
    chat.send("Mine\r")
    chat.expect_exact("Echo: From elsewhere")
    chat.expect_exact("was not sent")
    type_line(chat, "/exit")
    chat.expect_exact(f"bdk resume {session_id}")
    chat.expect(pexpect.EOF)
    assert chat.wait() == 0
    history = served.folder.parent / "config/chat-history"
    assert ("Refund order 7" in history.read_text(), history.stat().st_mode & 0o077) == (True, 0)


def test_run_on_a_terminal_asks_and_ctrl_c_stops_the_servers_turn(served, http, terminal):
    run = terminal(served, "run", "--message", "Refund order 8", "--message", "Hang")
    run.expect_exact('"order": "8"')
    type_line(run, "Wrong order")
    run.expect_exact("Thinking it over")
    session_id = http.get("/v1/sessions").json()["sessions"][0]["sessionId"]
    run.sendintr()
    run.expect(pexpect.EOF)
    assert run.wait() == 128 + signal.SIGINT
    assert (run.before.count("stopped"), f"bdk session {session_id}" in run.before) == (1, True)
    log = http.get(f"/v1/session/{session_id}/stream?until=idle").text
    assert ("Wrong order" in log, "refunded 8" in log, '"cancelled"' in log) == (True, False, True)


def drawn(*steps):
    screen = io.StringIO()
    view = MarkdownView(screen, color=False)
    for kind, data in steps:
        view.show([Event(type=kind, index=0, session_id="s", at="", data=data)])
    view.rest()
    return screen.getvalue()


def test_markdown_keeps_text_that_looks_like_markup_and_defuses_controls():
    text = "**Use** List<int> [b]x[/b]\n\n[1]: http://example.test\n\n&#x202e; \x1b[2J\n\n```\n\x1b[1m\n```"
    screen = drawn(*(("message.appended", {"text": letter}) for letter in text), ("message.completed", {"text": text}))
    assert screen.count("Use List<int> [b]x[/b]") == 1
    assert "[1]: http://example.test" in screen
    assert not re.search("[\x1b\u202e]", screen)


def test_an_abandoned_step_is_dropped():
    screen = drawn(
        ("message.appended", {"text": "Half a rep"}),
        ("step.abandoned", {"reason": "cut off"}),
        ("message.completed", {"text": "Whole reply"}),
    )
    assert ("Half" in screen, "Whole reply" in screen) == (False, True)


@given(st.lists(st.sampled_from(["a", "\n", "\n\n", "\r", "\r\n", "- ", "# ", "> ", "```", "|", "    "])).map("".join))
def test_splitting_a_draft_loses_nothing(text):
    settled, rest = split_settled(text)
    assert text in (rest, f"{settled}\n{rest}")


def test_an_open_code_block_is_not_split():
    assert split_settled("Intro\n\n```\na\n\nb\n") == ("Intro\n", "```\na\n\nb\n")
