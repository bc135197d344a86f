import base64
import hmac
import os
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from bdk.testing import run
from bdk_gitlab import GitLabChannel
from tests.gitlab.standin import GitLabStandIn

SAMPLES = os.environ.get("BDK_TEST_WEBHOOKS")
"""A folder whose gitlab/ holds fixtures of drone/go-scm, runatlantis/atlantis and go-playground/webhooks."""
EXPECTED = {
    "merge_request.open": {"action": "opened"},
    "merge_request.open_subgroup": {"action": "opened"},
    "merge_request.update_new_commit": {"action": "updated"},
    "merge_request.update_title": {"action": "edited"},
    "merge_request.mark_ready": {"action": "ready", "author": "sheather"},
    "merge_request.merge": {"action": "merged"},
    "merge_request.close": {"action": "closed"},
    "note.merge_request": {"on_pull_request": True, "reply_to": None},
    "note.diff": {"path": "README.md", "line": 1},
    "note.issue": {"on_pull_request": False},
    "push": {"branch": "master"},
    "push.branch_delete": {"deleted": True},
    "tag_push": {"topic": "push", "branch": None},
    "pipeline": {"state": "success", "number": 1},
    "job": {"state": "pending", "repo": "gitlab-org/gitlab-test"},
}


@pytest.mark.skipif(not SAMPLES, reason="BDK_TEST_WEBHOOKS names no folder of sample payloads")
def test_published_payloads():
    found = {}
    for file in Path(SAMPLES, "gitlab").iterdir():
        (event,) = GitLabChannel()._read_events("", file.read_bytes())
        found[file.stem] = {key: getattr(event, key) for key in EXPECTED[file.stem]}
    assert found == EXPECTED


@pytest.mark.parametrize(("age", "body", "authentic"), [(0, b"{}", True), (900, b"{}", False), (0, b"{ }", False)])
def test_a_signing_token_covers_the_time_and_the_body(age, body, authentic):
    key, at = bytes(range(32)), str(int(time.time()) - age)
    mac = base64.b64encode(hmac.digest(key, f"id.{at}.{{}}".encode(), "sha256")).decode()
    headers = {"webhook-id": "id", "webhook-timestamp": at, "webhook-signature": f"v1,b2xk v1,{mac}"}
    request = SimpleNamespace(header=lambda name: headers.get(name, ""), body=body)
    assert GitLabChannel().verify(request, f"whsec_{base64.b64encode(key).decode()}") is authentic


def test_replay_makes_what_the_channel_reads(tmp_path):
    with GitLabStandIn(tmp_path) as forge:
        forge.open()
        args = [f"{forge.url}/acme/shop/-/merge_requests/1/diffs", "--events", "*", "--action", "ready", "--dry-run"]
        made = run("gitlab", "replay", *args, "--json", cwd=tmp_path, env=forge.env).json["deliveries"]
    events = [event for each in made for event in GitLabChannel().events("", each["payload"])]
    assert ([each.topic for each in events], events[0].action) == (
        ["pull_request", "comment", "check", "push"],
        "ready",
    )
