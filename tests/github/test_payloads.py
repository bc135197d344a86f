import pytest

from bdk_github import GitHubChannel
from tests.scm.payloads import NEW, NONE, OLD, check_damage, read

COMMON = {"repository": {"id": 1, "full_name": "acme/shop"}, "sender": {"login": "wanda", "type": "User"}}
HEAD = {"sha": NEW, "ref": "topic", "repo": {"full_name": "stan/shop"}}
PULL = {"number": 7, "head": HEAD, "user": {"login": "stan"}, "body": None, "merge_commit_sha": OLD}
OURS, THEIRS = ({"number": 7 * repo, "base": {"repo": {"id": repo}}} for repo in (1, 2))
RUN = {"head_sha": NEW, "head_branch": "topic", "pull_requests": [THEIRS, OURS]}
INLINE = {"id": 5, "path": "app.py", "line": 2}


def pull(action, **more):
    return "pull_request", {"action": action, "pull_request": PULL | more, "before": OLD}


def review(action, state):
    return "pull_request_review", {"action": action, "pull_request": PULL, "review": {"state": state, "body": None}}


def inline(**more):
    return "pull_request_review_comment", {"action": "created", "pull_request": PULL, "comment": INLINE | more}


def comment(**issue):
    return "issue_comment", {"action": "edited", "issue": {"number": 7, **issue}, "comment": {"id": 5, "body": "Hi"}}


def check(kind, action="completed", **more):
    return kind, {"action": action, kind: RUN | more}


def status(state):
    branches = [{"name": name, "commit": {"sha": sha}} for name, sha in [("main", OLD), ("topic", NEW)]]
    return "status", {"sha": NEW, "state": state, "context": "ci", "branches": branches}


def push(ref, before, after, head):
    return "push", {"ref": ref, "before": before, "after": after, "head_commit": head and {"id": head}}


CASES = [
    (pull("opened"), {"action": "opened", "repo": "acme/shop", "author": "stan", "head_repo": "stan/shop", "body": ""}),
    (pull("synchronize"), {"action": "updated", "head_ref": "topic", "head_sha": NEW, "previous_sha": OLD}),
    (pull("ready_for_review", draft=False), {"action": "ready", "draft": False}),
    (pull("closed", state="closed"), {"action": "closed", "merge_sha": ""}),
    (pull("closed", state="closed", merged=True), {"action": "merged", "merge_sha": OLD}),
    (pull("labeled"), {"topic": "other", "action": "labeled", "conversation": "acme/shop#7"}),
    (pull("opened", user=None, head=HEAD | {"repo": None}), {"author": "", "head_repo": ""}),
    (review("submitted", "commented"), {"topic": "review", "state": "commented", "body": "", "number": 7}),
    (review("dismissed", "approved"), {"state": "dismissed"}),
    (review("edited", "approved"), {"topic": "other"}),
    (inline(), {"topic": "comment", "path": "app.py", "line": 2, "reply_to": "5"}),
    (inline(in_reply_to_id=4), {"id": "5", "reply_to": "4"}),
    (comment(), {"action": "edited", "on_pull_request": False, "conversation": "acme/shop#issue-7"}),
    (comment(pull_request={}), {"on_pull_request": True, "reply_to": None, "body": "Hi"}),
    (("issues", {"action": "opened", "issue": {"number": 7, "title": "Bug"}}), {"topic": "issue", "title": "Bug"}),
    (
        check("check_run", conclusion="timed_out", name="lint", check_suite={"head_branch": "suite"}),
        {"topic": "check", "state": "failure", "title": "lint", "number": 7, "branch": "suite"},
    ),
    (check("check_run", "rerequested", conclusion="failure"), {"topic": "other"}),
    (check("check_suite", conclusion="success", app={"name": "CI"}), {"state": "success", "title": "CI", "number": 7}),
    (check("workflow_run", conclusion=None, name="Build"), {"state": "pending", "title": "Build", "branch": "topic"}),
    (check("workflow_run", head_repository={"id": 2}, pull_requests=[]), {"branch": None, "number": None}),
    (status("success"), {"topic": "check", "state": "success", "title": "ci", "branch": "topic"}),
    (status("error"), {"state": "failure"}),
    (push("refs/heads/main", NONE, NEW, NEW), {"topic": "push", "branch": "main", "before": "", "deleted": False}),
    (push("refs/tags/v1", OLD, NONE, None), {"tag": "v1", "branch": None, "deleted": True}),
    (push("refs/tags/annotated", NONE, OLD, NEW), {"after": NEW}),
]


@pytest.mark.parametrize(("webhook", "expected"), CASES)
def test_what_a_payload_says(webhook, expected):
    name, payload = webhook
    assert read(GitHubChannel(), name, COMMON | payload, expected) == expected


def test_no_damage_to_a_payload_is_an_error():
    for (name, payload), _ in CASES:
        check_damage(GitHubChannel(), {"x-github-event": name}, COMMON | payload)
