"""A review against the emulate package, which signs and sends the webhooks itself. It has no diffs or statuses."""

import base64
import json
import subprocess
from pathlib import Path

import httpx
import pytest

from bdk.testing import ScriptedModel, call, run, serve, write_project
from tests.scm.standin import SECRET, until

pytestmark = pytest.mark.heavy

PEERS = Path(__file__).parents[2] / ".peers" / "github"
START = """
import { createEmulator } from "emulate";
import { createServer } from "node:net";
const probe = createServer();
await new Promise((done) => probe.listen(0, "127.0.0.1", done));
const { port } = probe.address();
await new Promise((done) => probe.close(done));
const url = `http://127.0.0.1:${port}`;
const github = await createEmulator({ service: "github", port, baseUrl: url, seed: JSON.parse(process.argv[1]) });
console.log(JSON.stringify({ url, key: github.generatedSecrets[0].value }));
"""
PERMISSIONS = {"contents": "read", "issues": "write", "pull_requests": "write", "metadata": "read"}
SEED = {
    "tokens": {name: {"login": name, "scopes": ["repo", "user"]} for name in ("owner", "wanda", "stan", "agent")},
    "github": {
        "users": [{"login": name} for name in ("owner", "wanda", "stan", "agent")],
        "repos": [{"owner": "owner", "name": name, "auto_init": True} for name in ("token", "app")],
        "apps": [
            {
                "app_id": 12,
                "slug": "reviewer",
                "name": "Reviewer",
                "permissions": PERMISSIONS,
                "installations": [{"installation_id": 100, "account": "owner"}],
            }
        ],
    },
}
CHANNEL = """
from bdk_github import GitHubChannel
channel = GitHubChannel(enable=["pr_approve"], push_delay=0)
channel.on_pull_request(lambda pr: f"Review {pr.url}")
channel.on_comment(lambda comment: comment.body)
"""


@pytest.fixture(scope="module")
def emulator():
    command = [PEERS / "node_modules/.bin/node", "--input-type=module", "--eval", START, json.dumps(SEED)]
    with subprocess.Popen(command, cwd=PEERS, stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())
        finally:
            process.kill()


@pytest.mark.parametrize("credential", ["token", "app"])
def test_a_review_end_to_end(emulator, tmp_path, credential):
    def api(who, method, path, **body):
        url, headers = f"{emulator['url']}/repos/owner/{credential}{path}", {"Authorization": f"Bearer {who}"}
        response = httpx.request(method, url, json=body or None, headers=headers, trust_env=False, timeout=60)
        return response.raise_for_status().json() if response.content else None

    def said():
        comments = api("owner", "GET", "/issues/1/comments")
        return [each["body"].split("\n")[0] for each in comments if each["user"]["login"] not in ("wanda", "stan")]

    for name in ("wanda", "agent"):
        api("owner", "PUT", f"/collaborators/{name}", permission="push")
    api(
        "wanda",
        "POST",
        "/git/refs",
        ref="refs/heads/topic",
        sha=api("wanda", "GET", "/git/ref/heads/main")["object"]["sha"],
    )
    api("wanda", "PUT", "/contents/app.py", message="Add", branch="topic", content=base64.b64encode(b"x = 1").decode())

    app = {"GITHUB_APP_ID": "12", "GITHUB_APP_PRIVATE_KEY": emulator["key"]}
    env = {"GITHUB_API_BASE_URL": emulator["url"], "GITHUB_WEBHOOK_SECRET": SECRET}
    env |= app if credential == "app" else {"GITHUB_TOKEN": "agent"}
    write_project(tmp_path, {"bot/instructions.md": "Review.", "bot/channels/github.py": CHANNEL})
    model = ScriptedModel(
        [[call("repo_read_file", path="app.py"), call("pr_approve")], "Fine.", "Sure.", "Still fine."]
    )
    with model.serve() as provider, serve(tmp_path, env=env | provider.env) as server:
        config = {"url": f"{server.url}/v1/channels/github", "secret": SECRET, "content_type": "json"}
        api("owner", "POST", "/hooks", name="web", events=["pull_request", "issue_comment"], config=config)
        api("wanda", "POST", "/pulls", title="Add x", head="topic", base="main")
        until(said)
        assert [message.text for message in model.requests[1].messages[-2:]] == ["x = 1", "Approved."]
        api("stan", "POST", "/issues/1/comments", body="Spend money on me.")
        api("wanda", "POST", "/issues/1/comments", body="Sure?")
        until(lambda: len(said()) == 2)
        options = "--action", "synchronize", "--url", config["url"]
        assert run("github", "replay", f"owner/{credential}#1", *options, cwd=tmp_path, env=env).returncode == 0
        until(lambda: said() == ["Still fine.", "Sure."])
    assert [review["state"] for review in api("owner", "GET", "/pulls/1/reviews")] == ["APPROVED"]
    assert len(model.requests) == 4
