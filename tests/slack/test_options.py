"""A channel with every option changed."""

import httpx
import pytest

from bdk.testing import Reply, call
from tests.slack.bench import PNG, health, open_bench
from tests.slack.stand_in import until

pytestmark = pytest.mark.heavy

FILES = {
    "bot/channels/slack.py": """from bdk_slack import SlackChannel
channel = SlackChannel(
    channel_posts=["C2"], debounce=3, streaming=False, images=False,
    approvers=["UBOB"], allow_bots=True, allow_external=True,
)""",
    "bot/schedules/digest.md": "---\ncron: 0 9 * * *\nchannel: slack\nto: '#Alerts'\n---\nWrite the digest.",
}


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    for bench in open_bench(tmp_path_factory.mktemp("agent"), FILES):
        with bench.serve("--dev") as bench.server:
            until(lambda bench=bench: bench.slack.sockets)
            yield bench


def test_only_approvers_answer_and_a_denied_tool_does_not_run(bench):
    thread = bench.ask("refund me", call("refund"))
    [request] = bench.slack.wait_replies(thread)
    as_first_seen = dict(request)
    bench.slack.press(request, "Approve", "UANN")
    until(lambda: (thread, "UANN", "Only <@UBOB> can answer this request.") in bench.slack.ephemeral)
    bench.slack.press(request, "Deny", "UBOB")
    verdict, reply = bench.texts(thread, 2)
    assert verdict == "Denied by <@UBOB>."
    assert "paid" not in reply
    bench.slack.press(as_first_seen, "Approve", "UBOB")
    until(lambda: (thread, "UBOB", "That request is no longer open.") in bench.slack.ephemeral)


def test_bots_and_outsiders_are_answered_but_the_agent_itself_is_not(bench):
    assert bench.texts(bench.ask("alert", user=None, bot_id="B9", subtype="bot_message")) == ["<@B9>: alert"]
    thread = bench.slack.write("earlier", user="UEVE", user_team="T2")["ts"]
    assert "<@UEVE>: earlier" in bench.texts(bench.ask("hi", user_team="T2", thread=thread))[0]
    thread = bench.slack.direct("hello")
    bench.texts(thread)
    bench.settle()
    assert bench.texts(thread) == ["<@UANN>: hello"]


def test_a_slow_reply_is_posted_whole_and_images_stay_in_the_workspace(bench):
    steps = Reply("Let me look. ", calls=[call("read", path="x")]), Reply("Found it. ", delay=1.5)
    thread = bench.ask("hi", *steps, files=[bench.slack.upload("shot.png", PNG, mimetype="image/png")])
    assert bench.texts(thread) == ["Found it. "]
    assert all(method != "chat.startStream" for method, _, _ in bench.slack.calls)
    assert "base64" not in str(bench.models.bodies[-1])


def test_a_burst_of_posts_is_read_as_one(bench):
    thread = bench.slack.say("it is down", channel="C2")
    for text in ("since noon", "in Paris"):
        bench.slack.say(text, channel="C2", thread=thread)
    assert bench.texts(thread) == ["<@UANN>: it is down\n<@UANN>: since noon\n<@UANN>: in Paris"]


def test_a_schedule_posts_its_answer(bench):
    bench.model.add("All quiet.")
    httpx.post(f"{bench.server.url}/v1/dev/schedules/digest").raise_for_status()
    post = until(lambda: next((each for each in bench.slack.messages if each["text"] == "All quiet."), None))
    assert (post["channel"], post.get("thread_ts")) == ("C2", None)


def test_a_silent_connection_is_replaced(bench):
    before = health(bench)["channels"]["slack"]["reconnects"]
    bench.slack.go_silent()
    assert bench.texts(bench.ask("still there?")) == ["<@UANN>: still there?"]
    assert health(bench)["channels"]["slack"]["reconnects"] == before + 1
