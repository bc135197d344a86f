"""From a request to events, in process."""

import copy
import json
import os
from pathlib import Path
from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdk.channels import Request
from bdk.errors import UnauthenticatedError
from bdk_github import GitHubChannel
from tests.github.standin import GitHubStandIn, signed
from tests.scm.standin import SECRET, WRITER

SAMPLES = os.environ.get("BDK_TEST_WEBHOOKS")
"""A folder whose github/ holds examples from the package @octokit/webhooks-examples, as EVENT.ACTION.json."""
EXPECTED = {
    "check_run.completed": {"topic": "check", "state": "failure", "number": 2, "branch": "changes"},
    "check_suite.completed": {"topic": "check", "state": "success", "number": 2},
    "issue_comment.created": {"topic": "comment", "on_pull_request": False, "number": 1},
    "pull_request.closed": {"topic": "pull_request", "action": "closed", "merge_sha": ""},
    "pull_request.opened": {"action": "opened", "repo": "Codertocat/Hello-World", "author": "Codertocat"},
    "pull_request.ready_for_review": {"action": "ready", "draft": False},
    "pull_request.synchronize": {"action": "updated", "head_ref": "changes"},
    "pull_request_review.submitted": {"topic": "review", "state": "commented"},
    "pull_request_review_comment.created": {"topic": "comment", "path": "README.md", "reply_to": "284312630"},
    "push.deleted": {"topic": "push", "deleted": True, "tag": "simple-tag"},
    "push": {"topic": "push", "deleted": False, "branch": "master", "before": ""},
    "status": {"topic": "check", "state": "success", "title": "default"},
    "workflow_run.completed": {"topic": "check", "title": "Manually triggered workflow", "state": "pending"},
}
JSON = st.recursive(st.none() | st.integers() | st.text(max_size=5), st.lists, max_leaves=3)


class Inbox(list):
    async def accept(self, delivery):
        self.append(delivery)
        return True


@pytest.fixture
def channel(monkeypatch):
    monkeypatch.setenv("GITHUB_WEBHOOK_SECRET", SECRET)
    return GitHubChannel()


@pytest.fixture(scope="module")
def payloads(tmp_path_factory):
    with GitHubStandIn(tmp_path_factory.mktemp("forge")) as forge:
        pull = forge.open()
        hooks = [forge.pull_hook(pull, "opened", WRITER), forge.comment_hook(pull, forge.note(pull, WRITER, "Hi"))]
        hooks.append(forge.push_hook("main", "0" * 40, pull.head, WRITER))
    return {hook.headers["X-GitHub-Event"]: json.loads(hook.body) for hook in hooks}


@pytest.mark.skipif(not SAMPLES, reason="BDK_TEST_WEBHOOKS names no folder of sample payloads")
@pytest.mark.parametrize("name", EXPECTED)
def test_published_examples(channel, name):
    (event,) = channel.events(name.split(".")[0], json.loads(Path(SAMPLES, "github", f"{name}.json").read_text()))
    assert {key: getattr(event, key) for key in EXPECTED[name]} == EXPECTED[name]


def test_githubs_own_signature_example(channel):
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    request = Request(headers={"x-hub-signature-256": signature}, body=b"Hello, World!")
    assert [channel.verify(request, key) for key in ("It's a Secret to Everybody", "other")] == [True, False]


async def test_a_form_is_verified_as_sent_and_then_decoded(channel, payloads):
    payload, inbox = payloads["pull_request"] | {"note": "1 + 1 & ü"}, Inbox()
    form = urlencode({"payload": json.dumps(payload, ensure_ascii=False)}).encode()
    await channel.respond(signed("pull_request", form).request, inbox)
    assert [json.loads(each.payload["body"]) for each in inbox] == [payload]
    with pytest.raises(UnauthenticatedError):
        await channel.respond(signed("pull_request", form, "other").request, inbox)


@pytest.mark.parametrize("event", ["ping", "pull_request", "check_run", "from_the_future", ""])
@pytest.mark.parametrize(
    "body", [b"", b"{}", b"[]", b"\xff", b"[" * 100_000, b'{"zen": "x", "repository": 1}'], ids=len
)
async def test_any_authentic_payload_gets_a_200(channel, event, body):
    inbox = Inbox()
    assert ((await channel.respond(signed(event, body).request, inbox)).status, inbox) == (200, [])


@given(data=st.data())
def test_no_damage_to_a_payload_is_an_error(payloads, data):
    channel = GitHubChannel()
    channel.on_push(channel.on_other()(lambda event: None))
    name = data.draw(st.sampled_from(sorted(payloads)))
    place = payload = copy.deepcopy(payloads[name])
    while isinstance(place[key := data.draw(st.sampled_from(sorted(place)))], dict) and place[key]:
        if data.draw(st.booleans()):
            break
        place = place[key]
    place[key] = data.draw(JSON)
    assert len(channel.parse(signed(name, payload).request)) == 1


def test_other_repositories_are_dropped(payloads):
    request = signed("pull_request", payloads["pull_request"]).request
    assert [len(GitHubChannel(repos=[repo]).parse(request)) for repo in ("Acme/Shop", "acme/other")] == [1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"enable": ["merge"]}, "none of pr_details"), ({"bots": "one"}, "a list"), ({"push_delay": -1}, "from 0")],
)
def test_a_mistaken_option_is_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        GitHubChannel(**options)
