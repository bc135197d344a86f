import pytest

from bdk_bitbucket import BitbucketChannel
from tests.scm.payloads import NEW, NONE, OLD, check_damage, read

REPOSITORY = {"slug": "shop", "project": {"key": "acme"}}


def cloud(name, state="OPEN", **more):
    end = {"branch": {"name": "topic"}, "commit": {"hash": NEW[:12]}}
    pull = {"id": 7, "state": state, "source": end, "destination": end, "merge_commit": {"hash": OLD[:12]}}
    facts = {"repository": {"full_name": "acme/shop"}, "actor": {"uuid": "{1}", "nickname": "wanda"}}
    return name, facts | more | ({"pullrequest": pull} if name.startswith("pullrequest:") else {})


def cloud_comment(action, **more):
    return cloud(f"pullrequest:comment_{action}", comment={"id": 5, "content": {"raw": "Hi"}, **more})


def cloud_push(kind, *hashes):
    old, new = (sha and {"type": kind, "name": "x", "target": {"hash": sha}} for sha in hashes)
    return cloud("repo:push", push={"changes": [{"old": old, "new": new}]})


def cloud_status(action, state):
    status = {"key": "ci", "state": state, "links": {"commit": {"href": f"https://example.com/commit/{NEW}"}}}
    return cloud(f"repo:commit_status_{action}", commit_status=status)


def server(name, state="OPEN", **more):
    end = {"displayId": "topic", "latestCommit": NEW, "repository": REPOSITORY}
    pull = {"id": 7, "state": state, "fromRef": end, "toRef": end, "createdDate": "2026-01-02T03:04:05Z"}
    subject = {"pullRequest": pull} if name.startswith("pr:") else {"repository": REPOSITORY}
    return "", {"eventKey": name, "actor": {"id": 2, "name": "wanda"}, **subject, **more}


def server_push(ref, before, after):
    return server("repo:refs_changed", changes=[{"ref": {"id": ref}, "fromHash": before, "toHash": after}])


CASES = [
    (cloud("pullrequest:created"), {"action": "opened", "head_sha": NEW[:12], "merge_sha": "", "sender.id": "{1}"}),
    (cloud("pullrequest:updated"), {"action": "updated", "maybe_edit": True}),
    (cloud("pullrequest:fulfilled", "MERGED"), {"action": "merged", "state": "merged", "merge_sha": OLD[:12]}),
    (cloud("pullrequest:rejected", "DECLINED"), {"action": "closed", "state": "closed"}),
    (cloud("pullrequest:approved"), {"topic": "review", "state": "approved", "conversation": "acme/shop#7"}),
    (cloud("pullrequest:changes_request_created"), {"state": "changes_requested"}),
    (cloud("pullrequest:changes_request_removed"), {"state": "dismissed"}),
    (cloud("pullrequest:comment_resolved"), {"topic": "other", "action": "comment_resolved", "thread.number": 7}),
    (cloud_comment("created"), {"action": "created", "body": "Hi", "path": None, "reply_to": "5"}),
    (cloud_comment("updated", inline={"path": "a", "to": None, "from": 10}), {"action": "edited", "line": 10}),
    (cloud_comment("deleted"), {"action": "deleted"}),
    (cloud_push("branch", OLD, NEW), {"branch": "x", "before": OLD, "after": NEW}),
    (cloud_push("tag", None, NEW), {"tag": "x", "before": ""}),
    (cloud_push("branch", OLD, None), {"branch": "x", "deleted": True}),
    (cloud_status("created", "INPROGRESS"), {"state": "pending", "title": "ci", "head_sha": NEW}),
    (cloud_status("updated", "SUCCESSFUL"), {"state": "success"}),
    (server("pr:opened"), {"action": "opened", "repo": "acme/shop", "head_sha": NEW, "sender.login": "wanda"}),
    (server("pr:from_ref_updated", previousFromHash=OLD), {"action": "updated", "previous_sha": OLD}),
    (server("pr:modified"), {"action": "edited"}),
    (server("pr:modified", previousDraft=True), {"action": "ready"}),
    (server("pr:merged", "MERGED"), {"action": "merged", "state": "merged"}),
    (server("pr:declined", "DECLINED"), {"action": "closed"}),
    (server("pr:deleted"), {"action": "closed", "state": "closed"}),
    (server("pr:comment:added", comment={"id": 5, "text": "Hi"}), {"action": "created", "body": "Hi", "reply_to": "5"}),
    (server("pr:comment:edited", comment={"id": 5}), {"topic": "comment", "action": "edited"}),
    (server("pr:reviewer:approved"), {"state": "approved"}),
    (server("pr:reviewer:needs_work"), {"state": "changes_requested"}),
    (server("pr:reviewer:changes_requested"), {"state": "changes_requested"}),
    (server("pr:reviewer:updated"), {"topic": "other", "action": "updated", "thread.number": 7}),
    (server_push("refs/heads/main", OLD, NEW), {"branch": "main", "repo": "acme/shop"}),
    (server_push("refs/tags/v1", NONE, NEW), {"tag": "v1", "before": ""}),
    (server_push("refs/heads/main", OLD, NONE), {"deleted": True}),
]


@pytest.mark.parametrize(("webhook", "expected"), CASES)
def test_what_a_payload_says(webhook, expected):
    assert read(BitbucketChannel(), *webhook, expected) == expected


def test_no_damage_to_a_payload_is_an_error():
    for (name, payload), _ in CASES:
        check_damage(BitbucketChannel(), {"x-event-key": name}, payload)
