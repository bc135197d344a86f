"""Against GitHub's published descriptions and examples, which .ci/peers/github.sh installs."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

import pytest
from jsonschema import Draft202012Validator

from bdk.testing import call, run
from bdk_github import GitHubChannel
from tests.github.standin import GitHubStandIn
from tests.scm.standin import STRANGER, WRITER
from tests.scm.suite import FINDING, rigged

pytestmark = pytest.mark.heavy

PEERS = Path(__file__).parents[2] / ".peers" / "github"


def load(file):
    def nullable(schema):
        """OpenAPI 3.0's way to allow null, in JSON Schema's terms."""
        return {"anyOf": [{"type": "null"}, schema]} if schema.get("nullable") is True else schema

    return json.loads(file.read_text(), object_hook=nullable)


@pytest.fixture(scope="module")
def rest():
    return load(PEERS / "rest.json")


@pytest.fixture(scope="module")
def webhooks():
    return load(PEERS / "node_modules/@octokit/openapi-webhooks/generated/api.github.com.json")


def faults(document, schema, value):
    validator = Draft202012Validator({**schema, "components": document["components"]})
    return [f"{error.json_path}: {error.message[:200]}" for error in validator.iter_errors(value)]


def operation(rest, sent):
    path = unquote(sent.path).removeprefix("/api/v3")
    for template in sorted(rest["paths"], key=lambda template: template.count("{")):
        found = rest["paths"][template].get(sent.method.lower())
        if found and re.fullmatch(re.sub(r"\{[^}]+\}", "[^/]+", template), path):
            return found
    pytest.fail(f"GitHub has no {sent.method} {path}")


def test_everything_that_is_sent_fits_the_rest_description(rest, tmp_path):
    findings = [FINDING, {"path": "OWNERS", "line": 1, "side": "old", "body": "Gone."}]
    calls = [
        *map(call, ["pr_diff", "pr_approve", "repo_checkout"]),
        call("repo_read_file", path="OWNERS"),
        call("pr_review", findings=findings),
        call("pr_set_status", state="success", description="Fine " * 99),
        call("pr_request_reviewers", logins=[STRANGER, "acme/core"]),
        call("write", path="repo/NEWS", content="News"),
        call("repo_push_branch", branch="news", message="News"),
        call("repo_open_pull_request", branch="news", title="News"),
    ]
    with rigged(GitHubStandIn, tmp_path) as rig, rig.running():
        pull = rig.reviewed(calls, "long " * 15_000)
        rig.updated(pull, "Short.")
        rig.model.add(call("pr_merge", method="squash"), "Done.")
        rig.say(pull, WRITER, "Merge?", path="app.py", line=2)
        rig.settle()
        rig.say(pull, WRITER, "approve")
        rig.settle()

    used = set()
    for sent in rig.forge.calls:
        described = operation(rest, sent)
        used.add(described["operationId"])
        known = rest["components"]["parameters"]
        parameters = [known[p["$ref"].split("/")[-1]] if "$ref" in p else p for p in described.get("parameters", ())]
        assert set(sent.query) <= {parameter["name"] for parameter in parameters}
        if sent.body:
            schema = described["requestBody"]["content"]["application/json"]["schema"]
            assert faults(rest, schema, sent.json) == []
            assert set(sent.json) <= set(schema.get("properties") or schema["anyOf"][1]["properties"])
    assert len(used) == 16, sorted(used)


def test_every_published_example_is_read_as_what_it_is():
    topics = {name: topic for topic, names in GitHubChannel.event_names.items() for name in names}
    typed = {}
    for kind in load(PEERS / "node_modules/@octokit/webhooks-examples/api.github.com/index.json"):
        for payload in kind["examples"]:
            for event in GitHubChannel()._read_events(kind["name"], json.dumps(payload).encode()):
                assert event.repo == (payload.get("repository") or {}).get("full_name", "")
                assert event.topic in ("other", topics.get(kind["name"]))
                if event.topic != "other":
                    typed.setdefault(kind["name"], []).append(event)

    def seen(name, field):
        return {getattr(event, field) for event in typed[name]}

    assert typed.keys() == topics.keys()
    assert seen("pull_request", "action") == {"opened", "updated", "ready", "reopened", "closed"}
    assert (seen("pull_request", "merge_sha"), seen("pull_request", "head_ref")) == ({""}, {"changes"})
    assert seen("pull_request_review", "state") == {"commented", "dismissed"}
    assert seen("pull_request_review_comment", "reply_to") == {"284312630"}
    assert seen("issue_comment", "conversation") == {"Codertocat/Hello-World#issue-1"}
    assert (seen("check_run", "state"), seen("check_run", "number")) == ({"pending", "success", "failure"}, {2})
    assert (seen("push", "branch"), seen("push", "tag")) == ({"master", None}, {"simple-tag", None})


def test_what_replay_reads_from_the_stand_in_is_what_github_answers(rest, tmp_path):
    with GitHubStandIn(tmp_path) as forge:
        pull = forge.open()
        answers = {"pull-request": forge.pull_json(pull), "commit": forge._commit(None, pull.head)[1]}
    for name, answer in answers.items():
        assert faults(rest, {"$ref": f"#/components/schemas/{name}"}, answer) == []


@pytest.mark.parametrize(
    ("events", "flags", "expected"),
    [
        (
            "*",
            ["--conclusion", "failure", "--context", "lint"],
            "opened created created failure failure failure failure",
        ),
        ("pull_request,issue_comment,pull_request_review_comment", ["--action", "edited"], "edited edited edited"),
        ("issue_comment,pull_request_review_comment", ["--action", "deleted"], "deleted deleted"),
        ("pull_request", ["--action", "synchronize"], "updated"),
        ("pull_request", ["--action", "ready_for_review"], "ready"),
        *(("pull_request", ["--action", action], action) for action in ("reopened", "closed", "merged")),
    ],
)
def test_what_replay_makes_fits_the_webhook_schemas(webhooks, tmp_path, events, flags, expected):
    with GitHubStandIn(tmp_path) as forge:
        forge.open()
        options = "--events", events, *flags, "--dry-run", "--json"
        made = run("github", "replay", "acme/shop#1", *options, cwd=tmp_path, env=forge.env).json["deliveries"]
    read = []
    for delivery in made:
        name = "-".join(filter(None, ["webhook", delivery["event"], delivery["payload"].get("action")]))
        assert faults(webhooks, {"$ref": f"#/components/schemas/{name.replace('_', '-')}"}, delivery["payload"]) == []
        (event,) = GitHubChannel().events(delivery["event"], delivery["payload"])
        read.append(event.state if event.topic == "check" else event.action)
    assert read == expected.split()
