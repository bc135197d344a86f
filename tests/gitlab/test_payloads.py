import pytest

from bdk_gitlab import GitLabChannel
from tests.scm.payloads import NEW, NONE, OLD, check_damage, read

PAGE = "https://gitlab.example/acme/sub/shop"
COMMON = {"project": {"path_with_namespace": "acme/sub/shop", "web_url": PAGE}, "user": {"id": 2, "username": "wanda"}}
REQUEST = {"iid": 7, "author_id": 2, "last_commit": {"id": NEW}, "source_project_id": 1, "target_project_id": 1}


def request(action, changes=None, **more):
    return {
        "object_kind": "merge_request",
        "object_attributes": REQUEST | more | {"action": action},
        "changes": changes,
    }


def note(on="merge_request", **more):
    facts = {"id": 5, "note": "Hi", "discussion_id": "d1", **more}
    return {"object_kind": "note", "object_attributes": facts, on: {"iid": 7}}


def push(kind, ref, before, after, checkout):
    facts = {"ref": ref, "before": before, "after": after, "checkout_sha": checkout}
    return {"object_kind": kind, "user": None, "user_username": "stan", "user_id": 3, **facts}


def pipeline(status, **more):
    facts = {"id": 9, "status": status, "sha": NEW, "ref": "topic"}
    return {"object_kind": "pipeline", "object_attributes": facts, "merge_request": REQUEST | more}


def issue(action, changes=None):
    return {"object_kind": "issue", "object_attributes": {"iid": 7, "action": action}, "changes": changes}


JOB = {
    "object_kind": "build",
    "build_id": 9,
    "build_name": "lint",
    "build_status": "created",
    "sha": NEW,
    "ref": "main",
}
CASES = [
    (request("open"), {"action": "opened", "repo": "acme/sub/shop", "author": "wanda", "head_sha": NEW}),
    (request("open", author_id=3), {"author": "", "author_id": "3"}),
    (request("update", oldrev=OLD), {"action": "updated", "previous_sha": OLD}),
    (request("update", {"title": {"previous": "Old"}}), {"action": "edited"}),
    (request("update", {"title": {"previous": "Draft: Old"}}), {"action": "ready"}),
    (request("update", {"draft": {"previous": True}}), {"action": "ready"}),
    (request("update", {"labels": {}}), {"topic": "other", "conversation": "acme/sub/shop#7"}),
    (request("merge", state="merged", squash_commit_sha=OLD), {"action": "merged", "merge_sha": OLD}),
    (request("close", state="closed"), {"action": "closed", "state": "closed"}),
    (request("approval"), {"topic": "review", "state": "approved"}),
    (request("unapproved"), {"state": "dismissed"}),
    (note(), {"action": "created", "on_pull_request": True, "reply_to": None, "body": "Hi"}),
    (
        note(type="DiffNote", position={"new_path": "app.py", "old_line": 1}, action="update"),
        {"action": "edited", "path": "app.py", "line": 1, "reply_to": "d1"},
    ),
    (note("issue"), {"on_pull_request": False, "conversation": "acme/sub/shop#issue-7"}),
    (note(internal=True), {"topic": "other", "thread": None}),
    (push("push", "refs/heads/main", OLD, NEW, NEW), {"branch": "main", "sender.login": "stan", "sender.id": "3"}),
    (push("push", "refs/heads/main", OLD, NONE, None), {"deleted": True}),
    (push("tag_push", "refs/tags/v1", NONE, OLD, NEW), {"topic": "push", "branch": None, "before": "", "after": NEW}),
    (pipeline("success"), {"state": "success", "number": 7, "branch": "topic", "url": f"{PAGE}/-/pipelines/9"}),
    (pipeline("canceled", source_project_id=2), {"state": "cancelled", "branch": None}),
    (
        JOB | {"project": None, "repository": {"homepage": PAGE}},
        {"state": "pending", "title": "lint", "repo": "acme/sub/shop", "number": None},
    ),
    (issue("reopen"), {"topic": "issue", "action": "reopened"}),
    (issue("update", {"description": {}}), {"topic": "issue", "action": "edited"}),
    (issue("update", {"labels": {}}), {"topic": "other", "conversation": "acme/sub/shop#issue-7"}),
]


@pytest.mark.parametrize(("payload", "expected"), CASES)
def test_what_a_payload_says(payload, expected):
    assert read(GitLabChannel(), "", COMMON | payload, expected) == expected


def test_no_damage_to_a_payload_is_an_error():
    for payload, _ in CASES:
        check_damage(GitLabChannel(), {}, COMMON | payload)
