"""An agent whose model repeats what it reads, in the stand-in's workspace."""

import httpx

from bdk.testing import ScriptedModel, serve, write_project
from tests.manual import files
from tests.slack.stand_in import Slack, until

PNG = b"\x89PNG\r\n\x1a\nimage"
FILES = {
    **files("slack.md"),
    "bot/tools/escalate.py": files("channels.md")["bot/tools/escalate.py"]
    .replace('"tickets"', '"slack"')
    .replace('"on-call"', '"#alerts"'),
    "bot/instructions.md": "Help.",
    "bot/agent.py": "from bdk import Agent\nagent = Agent(tools=['read'])",
    "bot/channels/slack.py": "from bdk_slack import SlackChannel\n"
    "channel = SlackChannel(channel_posts=['C2'], debounce=0.2)",
    "bot/tools/refund.py": "from bdk import tool\n"
    "@tool(needs_approval=True)\ndef refund() -> str:\n    'Refund.'\n    return 'paid'",
}


def last(request):
    message = request.messages[-1]
    return getattr(message, "text", None) or str(message)


class Bench:
    def __init__(self, slack, models, project):
        self.slack, self.models, self.project = slack, models, project
        self.model, self.env = models.model, models.env | slack.env

    def ask(self, text, *steps, **fields):
        self.model.add(*steps)
        return self.slack.mention(text, **fields)

    def texts(self, thread, count=1):
        return [each["text"] for each in self.slack.wait_replies(thread, count)]

    def settle(self):
        """One more round trip, so that what should not happen has had its chance."""
        until(lambda: not self.slack.unacknowledged)
        self.texts(self.ask("ping"))

    def serve(self, *args):
        return serve(self.project, *args, env=self.env)


def open_bench(folder, more=None):
    model = ScriptedModel(last)
    with Slack() as slack, model.serve() as models:
        yield Bench(slack, models, write_project(folder, FILES | (more or {})))


def health(bench):
    return httpx.get(f"{bench.server.url}/v1/health").json()["services"]["channels"]
