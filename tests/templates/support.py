import asyncio
from contextlib import contextmanager

import httpx

from bdk.testing import ScriptedModel, serve
from bdk_projects import scaffold
from bdk_projects.interview import interview
from tests.scm.standin import until
from tests.scm.suite import Rig


def scaffolded(folder, name, **variables):
    """What `bdk init` writes, without the cost of a process."""
    template = scaffold.find_template(name)
    answers = asyncio.run(interview(template.questions, [f"{key}={value}" for key, value in variables.items()], None))
    scaffold.plan(folder, scaffold.render(template, {"name": name, **answers})).write()
    return folder


class Served(Rig):
    """A scaffolded project, untouched, on a real server with a scripted model."""

    def __init__(self, server, model, http, forge, channel):
        self.server, self.model, self.http, self.forge, self.channel = server, model, http, forge, channel

    def post(self, path, body=None):
        return self.http.post(self.server.url + path, json=body).raise_for_status().json()

    def deliver(self, hook):
        return self.http.post(f"{self.server.url}/v1/channels/{self.channel}", content=hook.body, headers=hook.headers)

    def approve(self, session):
        (waiting,) = until(
            lambda: next(s for s in self.get("/v1/sessions")["sessions"] if s["sessionId"] == session).get("approvals")
        )
        self.post(f"/v1/session/{session}/approvals/{waiting['callId']}", {"approved": True})

    def wait(self, session):
        self.http.get(f"{self.server.url}/v1/session/{session}/stream?until=idle").raise_for_status()

    def result(self):
        return self.results(1)[0]


@contextmanager
def served(folder, env, *args, forge=None, channel=None):
    model = ScriptedModel()
    with (
        model.serve() as provider,
        serve(folder, "--bearer-token", "operator", *args, env=provider.env | env) as server,
        httpx.Client(headers={"Authorization": "Bearer operator"}, timeout=60, trust_env=False) as http,
    ):
        yield Served(server, model, http, forge, channel)
