import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from bdk.testing import ScriptedModel, call, run, serve, write_project
from tests import manual
from tests.github.standin import GitHubStandIn, signed
from tests.scm.standin import StandIn, until
from tests.scm.suite import texts

CHANNEL = "from bdk_github import GitHubChannel\nchannel = GitHubChannel()\nchannel.on_{}(lambda event: None)\n"


class Receiver(StandIn):
    def answer(self, call):
        return 200, {"ok": True}


@pytest.fixture
def agents(tmp_path):
    files = {}
    for slug, topic in {"one": "pull_request", "two": "pull_request", "three": "push"}.items():
        files |= {f"{slug}/bot/instructions.md": "Hi.", f"{slug}/bot/channels/hub.py": CHANNEL.format(topic)}
        files[f"{slug}/.env"] = f"GITHUB_WEBHOOK_SECRET=secret-{slug}"
    return write_project(tmp_path / "agents", files)


@pytest.fixture
def gh(tmp_path):
    script = Path(__file__).with_name("gh.py").read_text()
    folder = write_project(tmp_path / "gh", {"gh": f"#!{sys.executable} -S\n{script}"})
    (folder / "gh").chmod(0o755)
    return {"PATH": str(folder), "GH_STATE": str(folder)}


@pytest.fixture
def project(tmp_path):
    return write_project(tmp_path / "reviewer", {"bot/instructions.md": "Review.", **manual.files("pull-requests.md")})


def test_the_docs_eval_needs_no_forge_and_no_key(project):
    done = run("eval", cwd=project)
    assert (done.returncode, "1 passed" in done.stdout) == (0, True), done


@pytest.mark.heavy
def test_the_docs_agent_reviews_a_replayed_pull_request(project, tmp_path):
    model = ScriptedModel([call("owners"), "Looks fine.", "Yes."])
    with GitHubStandIn(tmp_path) as forge, model.serve() as provider:
        write_project(project, {".env": "\n".join(map("=".join, forge.env.items()))})
        pull = forge.open()
        with serve(project, "--mode", "multi", env=provider.env) as server:
            replay = ["github", "replay", "--port", server.url.rpartition(":")[2]]
            done = run(*replay, f"{forge.url}/acme/shop/pull/1/files", cwd=project)
            assert "pull_request -> " in done.stdout, done
            until(lambda: pull.said)
            # The commenter is the token's own account, which only a replay may speak for.
            asked = ["--events", "issue_comment", "--comment", "@reviewer Sure?", "--out", "saved", "--dry-run"]
            assert run(*replay, "acme/shop#1", *asked, cwd=project).returncode == 0
            assert run(*replay, "saved/issue_comment.json", "--json", cwd=project).json["ok"]
            until(lambda: len(pull.said) == 2)
            refused = run(*replay, "saved/issue_comment.json", "--secret", "wrong", cwd=project)
    assert (refused.returncode, "401" in refused.stdout) == (1, True)
    assert (texts(pull.said), model.requests[1].messages[-1].text) == (["Looks fine.", "Yes."], "wanda\n")
    offered = {tool.name for tool in model.requests[0].tools}
    assert ("pr_review" in offered, offered & {"pr_approve", "pr_merge", "repo_push_branch"}) == (True, set())


def test_events_lists_each_channel(agents):
    channels = run("github", "events", "--dir", agents, "--port", "4000", "--json").json["channels"]
    assert [(each["url"], each["events"]) for each in channels[:2]] == [
        ("http://127.0.0.1:4000/one/v1/channels/hub", ["issue_comment", "pull_request", "pull_request_review_comment"]),
        ("http://127.0.0.1:4000/three/v1/channels/hub", ["push"]),
    ]


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["https://elsewhere.example/a/b/pull/1"], 2, "Set GITHUB_API_BASE_URL"),
        (["a/b#1", "--action", "explode"], 2, "--action takes opened or synchronize"),
        (["missing.json"], 1, "Cannot read"),
    ],
)
def test_replay_names_a_mistake(tmp_path, args, status, message):
    with Receiver(tmp_path) as api:
        done = run("github", "replay", *args, "--dry-run", cwd=tmp_path, env={"GITHUB_API_BASE_URL": api.url})
    assert (done.returncode, message in done.stderr, api.calls) == (status, True, []), done


def test_a_saved_payload_is_posted_no_larger_than_it_was_sent(tmp_path):
    saved = json.dumps({"zen": "ü", "list": [[1]] * 99}, separators=(",", ":"), ensure_ascii=False)
    (tmp_path / "ping.json").write_text(saved, "utf-16")
    with Receiver(tmp_path) as server:
        assert run("github", "replay", "ping.json", "--url", server.url, cwd=tmp_path).returncode == 0
    assert [call.body for call in server.calls] == [saved.encode()]


def test_doctor_finds_and_repairs_the_extension(gh):
    Path(gh["GH_STATE"], "extension").write_text("v0.1.0")
    before = run("github", "doctor", env=gh)
    assert (before.returncode, "is v0.1.0, not v0.2.0" in before.stdout) == (1, True)
    assert run("github", "doctor", "--install", "--json", env=gh).json["ok"]


@pytest.mark.heavy
def test_forward_restarts_gh_signs_for_each_agent_and_fans_out(agents, gh, tmp_path):
    state = Path(gh["GH_STATE"])
    with Receiver(tmp_path) as server:
        command = [sys.executable, "-m", "bdk", "github", "forward", "--repo", "acme/shop", "--install", "--json"]
        command += ["--dir", agents, "--port", server.url.rpartition(":")[2]]
        env = os.environ | gh | {"GITHUB_TOKEN": "token"}
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as forward:
            try:
                unhandled, printed = (json.loads(forward.stdout.readline()) for _ in range(2))
            finally:
                forward.send_signal(signal.SIGINT)

    assert (forward.returncode, unhandled["posts"], printed["event"], len(printed["posts"])) == (
        0,
        [],
        "pull_request",
        2,
    )
    body = json.dumps({"body": "x" * 1_000_000}).encode()
    assert {call.path: call.headers["x-hub-signature-256"] for call in server.calls} == {
        f"/{slug}/v1/channels/hub": signed("", body, f"secret-{slug}").headers["X-Hub-Signature-256"]
        for slug in ("one", "two")
    }
    last = json.loads((state / "calls").read_text().splitlines()[-1])
    assert last["args"][2:] == [
        "--repo=acme/shop",
        "--events=issue_comment,pull_request,pull_request_review_comment,push",
        "--github-host=github.com",
    ]
    assert (last["variables"], psutil.pid_exists(last["pid"])) == ([], False)


def test_forward_stops_when_someone_else_is_forwarding(agents, gh):
    Path(gh["GH_STATE"], "extension").write_text("v0.2.0")
    done = run("github", "forward", "--repo", "acme/taken", "--dir", agents, "--slug", "one", env=gh)
    assert (done.returncode, "Someone is forwarding" in done.stderr) == (1, True)
