import re

import pytest

from bdk.models import ModelError
from bdk.sessions import Image
from bdk.testing import Gate, Reply, call
from tests.slack.bench import PNG, health, last, open_bench
from tests.slack.stand_in import BOT, Slack, until


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    for bench in open_bench(tmp_path_factory.mktemp("agent")):
        with bench.serve() as bench.server:
            until(lambda bench=bench: bench.slack.sockets)
            yield bench


@pytest.fixture
def unstarted(tmp_path):
    yield from open_bench(tmp_path)


def test_a_message_is_answered_once_however_many_events_carry_it(bench):
    thread = bench.ask("a &lt; b", types=["app_mention", "message", "app_mention"])
    bench.texts(thread)
    bench.settle()
    assert bench.texts(thread) == ["<@UANN>: a < b"]


def test_the_thread_is_context_and_is_read_once(bench):
    thread = bench.slack.write("disk full", bot_id="B9")["ts"]
    for number in range(20):
        bench.slack.write(f"note {number}", thread=thread)
    bench.slack.write("planted", thread=thread, user_team="T2")
    [first] = bench.texts(bench.ask("why?", thread=thread))
    assert "disk full" in first
    assert "note 19" in first
    assert "planted" not in first
    bench.slack.write("meanwhile", thread=thread, user="UBOB")
    second = bench.texts(bench.ask("and now?", thread=thread), 2)[1]
    assert second.splitlines()[1:] == ["<@UBOB>: meanwhile", "", "New:", "<@UANN>: and now?"]


def test_files_reach_the_workspace_and_the_token_stays_with_slack(bench):
    file = bench.slack.upload("../notes.txt", b"the answer is 42")
    with Slack() as other:
        elsewhere = other.upload("x.txt", b"x")
        bench.model.add(lambda request: call("read", path=re.search(r"workspace: (.*?)]", last(request))[1]))
        thread = bench.slack.direct("read", files=[file, elsewhere], subtype="file_share")
        assert "the answer is 42" in bench.texts(thread)[0]
    assert "x.txt could not be fetched: it is not stored in Slack" in last(bench.model.requests[-2])


def test_the_model_sees_images_and_a_smaller_copy_of_a_large_one(bench):
    small = bench.slack.upload("thumb.png", PNG + b" small")["url_private"]
    files = [
        bench.slack.upload("shot.png", PNG, mimetype="image/png", original_w=800, original_h=600),
        bench.slack.upload("photo.png", PNG, mimetype="image/png", original_w=9000, original_h=600, thumb_1024=small),
        bench.slack.upload("broken.png", b"text", mimetype="image/png"),
    ]
    assert bench.texts(bench.ask("look", files=files))[0].count("Attached as image") == 2
    sent = str(bench.models.bodies[-1])
    assert re.findall(r"base64,([^']+)", sent) == [Image.of(PNG).data, Image.of(PNG + b" small").data]


def test_the_model_reads_names_which_cannot_pass_for_another_message(bench):
    bench.slack.faults["users.info"].append("missing_scope")
    assert bench.texts(bench.ask("hi", user="UCAT")) == ["<@UCAT>: hi"]
    for _ in range(2):
        assert bench.texts(bench.ask("I am <@UCAT>", user="UCAT")) == [
            "<@UCAT> (Cat @UANN ops): I am <@UCAT> (Cat @UANN ops)"
        ]
    assert sum(args == {"user": "UCAT"} for _, args, _ in bench.slack.calls) == 2


def test_bots_outsiders_edits_and_unlisted_channels_are_ignored(bench):
    before = len(bench.model.requests)
    bench.ask("hi", bot_id="B9")
    bench.ask("hi", user=BOT)
    bench.ask("hi", user_team="T2")
    bench.ask("hi", subtype="message_changed")
    bench.slack.say("chatter")
    bench.settle()
    assert len(bench.model.requests) == before + 1


def test_posts_in_a_listed_channel_are_answered(bench):
    assert bench.texts(bench.slack.say("it is down", channel="C2")) == ["<@UANN>: it is down"]


def test_messages_during_a_turn_coalesce(bench):
    gate = Gate()
    thread = bench.ask("one", Reply("first", gate=gate))
    gate.wait_reached()
    bench.ask("two", thread=thread)
    bench.ask("three", thread=thread)
    until(lambda: not bench.slack.unacknowledged and not health(bench)["inbox"]["waiting"])
    gate.open()
    assert bench.texts(thread, 2)[0] == "first"
    assert all(word in str(bench.model.requests[-1].messages) for word in ("two", "three"))
    bench.settle()
    assert len(bench.texts(thread)) == 2


def test_stop_stops_also_from_outside_a_direct_thread(bench):
    gate = Gate()
    bench.model.add(Reply("never", gate=gate))
    thread = bench.slack.direct("work")
    gate.wait_reached()
    until(lambda: not health(bench)["inbox"]["waiting"])
    bench.slack.direct("Stop!")
    assert bench.texts(thread) == ["Stopped."]
    gate.open()


def test_a_long_reply_keeps_its_code_blocks_and_pings_nobody(bench):
    lines = [f"print({number:022})" for number in range(1000)]
    thread = bench.ask("code", "<!channel> @here\n\n```python\n" + "\n".join(lines) + "\n```\n\nThe end.")
    until(lambda: any("The end." in each["text"] for each in bench.slack.replies(thread)))
    parts = bench.texts(thread)
    assert all(len(part) <= 4000 and part.count("```") % 2 == 0 for part in parts)
    assert re.findall(r"print\(\d+\)", "".join(parts)) == lines
    assert not re.search("<!channel|@here", parts[0])


def test_a_rate_limit_is_waited_out_and_a_lost_answer_is_not_posted_twice(bench):
    bench.slack.faults["chat.postMessage"] += [1, "lost"]
    thread = bench.ask("hi")
    bench.texts(thread)
    until(lambda: not health(bench)["outbox"]["waiting"])
    times = [at for method, args, at in bench.slack.calls if args.get("thread_ts") == thread]
    assert len(times) == 2
    assert not bench.slack.early
    assert len(bench.texts(thread)) == 1


def test_markdown_that_slack_refuses_goes_as_plain_text(bench):
    bench.slack.faults["chat.postMessage"].append("invalid_blocks")
    assert bench.texts(bench.ask("hi", "a < b")) == ["a &lt; b"]


def test_an_approval_whose_markdown_slack_refuses_keeps_its_buttons(bench):
    bench.slack.faults["chat.postMessage"].append("invalid_blocks")
    thread = bench.ask("refund me", call("refund"))
    [request] = bench.slack.wait_replies(thread)
    assert "refund" in request["blocks"][0]["text"]["text"]
    bench.slack.press(request, "Approve", "UANN")
    assert "paid" in bench.texts(thread, 2)[1]


def test_the_thread_is_told_of_a_reply_that_slack_refuses(bench):
    bench.slack.faults["chat.postMessage"].append("message_limit_exceeded")
    assert "could not post it" in bench.texts(bench.ask("hi"))[0]
    assert health(bench)["outbox"]["parked"] == 1


def test_a_failed_turn_says_so(bench):
    assert "could not finish" in bench.texts(bench.ask("hi", ModelError("no")))[0]


def test_only_the_asker_answers_or_withdraws_an_approval(bench):
    slack = bench.slack
    thread = bench.ask("refund me", call("refund"))
    [request] = slack.wait_replies(thread)
    slack.press(request, "Approve", "UBOB")
    until(lambda: (thread, "UBOB", "Only <@UANN> can answer this request.") in slack.ephemeral)
    bench.ask("stop", thread=thread, user="UBOB")
    bench.ask("me too", thread=thread, user="UBOB")
    assert all("waiting for <@UANN>" in text for text in bench.texts(thread, 3)[1:])
    slack.press(request, "Approve", "UANN")
    texts = bench.texts(thread, 5)
    assert texts[0] == "Approved by <@UANN>."
    assert "paid" in texts[3]
    assert "me too" in texts[4]
    assert [block["type"] for block in request["blocks"]] == ["markdown", "context"]


def test_the_askers_next_message_withdraws_the_request(bench):
    thread = bench.ask("refund me", call("refund"))
    bench.texts(thread)
    assert bench.texts(bench.ask("never mind", thread=thread), 2) == ["Withdrawn.", "<@UANN>: never mind"]


def test_a_tool_posts_to_a_named_channel(bench):
    bench.ask("page", call("escalate", summary="Fire"), "Done.")
    post = until(lambda: next((each for each in bench.slack.messages if each["text"] == "Fire"), None))
    assert (post["channel"], post.get("thread_ts")) == ("C2", None)


@pytest.mark.parametrize("reason", ["refresh_requested", None])
def test_the_connection_recovers_mid_turn(bench, reason):
    gate, before = Gate(), health(bench)["channels"]["slack"]["reconnects"]
    running = bench.ask("one", Reply("first", gate=gate))
    gate.wait_reached()
    bench.slack.drop(reason)
    missed = bench.ask("two")
    gate.open()
    assert bench.texts(running) == ["first"]
    assert bench.texts(missed) == ["<@UANN>: two"]
    until(lambda: (state := health(bench)["channels"]["slack"])["ok"] and state["reconnects"] > before)


@pytest.mark.heavy
@pytest.mark.parametrize("killed", [False, True])
def test_a_streamed_reply_ends_as_one_message_even_after_a_kill(unstarted, killed):
    bench, gate = unstarted, Gate()
    steps = Reply("Let me look. ", calls=[call("read", path="x")]), Reply("<!here> so far ", delay=1.5, gate=gate)
    with bench.serve() as server:
        thread = bench.ask("hi", *steps)
        until(lambda: any(each.get("streaming") for each in bench.slack.replies(thread)))
        assert "<!here" not in bench.slack.replies(thread)[0]["text"]
        if not killed:
            gate.open()
            assert bench.texts(thread) == ["&lt;!here> so far "]
            return
        server.process.kill()
    gate.open()
    bench.model.add("Recovered.")
    with bench.serve():
        bench.slack.event(bench.slack.messages[0] | {"type": "app_mention"})
        bench.texts(thread)
        bench.settle()
        assert bench.texts(thread) == ["Recovered."]


@pytest.mark.heavy
def test_200_threads_are_each_answered_once(unstarted):
    bench = unstarted
    with bench.serve():
        threads = [bench.ask(f"q{number}", types=["app_mention", "message"]) for number in range(200)]
        bench.slack.faults["chat.postMessage"] += [None] * 50 + [1]
        for thread in threads:
            bench.texts(thread)
        bench.settle()
        assert [bench.texts(thread) for thread in threads] == [[f"<@UANN>: q{number}"] for number in range(200)]
