"""200 Slack threads at once, each carried by two events, against the tests' stand-in."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from harness import Goals

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bdk.testing import ScriptedModel, serve, write_project
from tests.slack.stand_in import Slack, until

FILES = {
    "bot/instructions.md": "Help.",
    "bot/channels/slack.py": "from bdk_slack import SlackChannel\nchannel = SlackChannel()\n",
}

goals = Goals()
with (
    tempfile.TemporaryDirectory() as folder,
    Slack() as slack,
    ScriptedModel(lambda _: "Hello.").serve() as model,
    serve(write_project(Path(folder), FILES), env=model.env | slack.env),
):
    until(lambda: slack.sockets)
    slack.wait_replies(slack.mention("Warm up."))
    slack.ack_seconds.clear()
    began = time.monotonic()
    threads = [slack.mention("Hello?", types=["app_mention", "message"]) for _ in range(200)]
    replies = [slack.wait_replies(thread) for thread in threads]
    elapsed = time.monotonic() - began
    until(lambda: not slack.unacknowledged)
    goals.at_most("slowest acknowledgement", max(slack.ack_seconds) * 1000, 3000, "ms")
    goals.at_most("median acknowledgement", statistics.median(slack.ack_seconds) * 1000, 500, "ms")
    goals.at_most("200 threads answered", elapsed, 10, "s")
    goals.at_most("extra replies", sum(len(slack.replies(thread)) - 1 for thread in threads), 0, "messages")
goals.finish()
