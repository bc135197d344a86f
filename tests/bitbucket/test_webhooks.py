import json
import os
from pathlib import Path

import pytest

from bdk.channels import Request
from bdk.errors import UnauthenticatedError
from bdk.testing import run
from bdk_bitbucket import BitbucketChannel
from bdk_bitbucket.cloud.payloads import user_of
from tests.bitbucket.cloud import CloudStandIn, user
from tests.bitbucket.datacenter import DataCenterStandIn
from tests.scm.standin import WRITER, Hook

SAMPLES = os.environ.get("BDK_TEST_WEBHOOKS")
"""A folder whose bitbucket-*/ hold fixtures of drone/go-scm, runatlantis/atlantis and go-playground/webhooks."""
EXPECTED = [
    ("pullrequest.created pr.opened pr.opened.iso_dates", "action", "opened"),
    ("pullrequest.updated pr.from_ref_updated", "action", "updated"),
    ("pr.modified pr.comment.edited", "action", "edited"),
    ("pullrequest.fulfilled pr.merged", "action", "merged"),
    ("pullrequest.rejected pr.declined pr.deleted", "action", "closed"),
    ("pullrequest.comment_created pr.comment.added", "action", "created"),
    ("pullrequest.comment_created.inline", "line", 10),
    ("pullrequest.comment_deleted", "action", "deleted"),
    ("pullrequest.approved pr.reviewer.approved", "state", "approved"),
    ("pr.reviewer.needs_work", "state", "changes_requested"),
    ("repo.push repo.refs_changed", "branch", "master"),
    ("repo.push.branch_create repo.push.tag_create repo.refs_changed.tag_create", "before", ""),
    ("repo.push.branch_delete repo.refs_changed.branch_delete", "deleted", True),
    ("repo.commit_status_created", "state", "pending"),
    ("repo.commit_status_updated", "state", "success"),
]


@pytest.mark.skipif(not SAMPLES, reason="BDK_TEST_WEBHOOKS names no folder of sample payloads")
def test_published_payloads():
    expected = {name: (key, value) for names, key, value in EXPECTED for name in names.split()}
    found = {}
    for file in Path(SAMPLES).glob("bitbucket-*/*.json"):
        (event,) = BitbucketChannel()._read_events(":".join(file.name.split(".")[:2]), file.read_bytes())
        key = expected[file.stem][0]
        found[file.stem] = key, getattr(event, key)
    assert found == expected


async def test_only_a_ping_is_answered_unsigned(monkeypatch):
    monkeypatch.setenv("BITBUCKET_WEBHOOK_SECRET", "secret")

    def send(key):
        request = Request(headers={"x-event-key": key}, body=b'{"eventKey": "pr:opened"}')
        return BitbucketChannel().respond(request, inbox=None)

    assert (await send("diagnostics:ping")).body == {"ok": True, "accepted": 0, "duplicates": 0}
    with pytest.raises(UnauthenticatedError):
        await send("pr:opened")


def test_a_nickname_is_on_no_list_of_users():
    assert user_of(user("wanda")).names == {user("wanda")["uuid"]}


@pytest.mark.parametrize("stand_in", [CloudStandIn, DataCenterStandIn])
def test_replay_makes_what_the_channel_reads(stand_in, tmp_path):
    with stand_in(tmp_path) as forge:
        links = forge.pull_json(forge.open())["links"]
        args = [(links.get("html") or links["self"][0])["href"], "--events", "*", "--dry-run", "--json"]
        made = run("bitbucket", "replay", *args, cwd=tmp_path, env=forge.env).json["deliveries"]
    events = [event for each in made for event in BitbucketChannel().events(each["event"], each["payload"])]
    assert [each.topic for each in events] == ["pull_request", "pull_request", "comment", "push"]


@pytest.mark.parametrize("stand_in", [CloudStandIn, DataCenterStandIn])
def test_a_push_of_many_refs_is_stored_as_one_small_payload_for_each(stand_in, tmp_path):
    with stand_in(tmp_path) as forge:
        hook = forge.push_hook("0", "a" * 40, "b" * 40, WRITER)
        pushes = [json.loads(forge.push_hook(str(at), "a" * 40, "b" * 40, WRITER).body) for at in range(50)]
    first, *others = (each.get("push", each)["changes"] for each in pushes)
    first += [change for (change,) in others]
    channel = BitbucketChannel()
    channel.on_push(lambda push: None)
    stored = [each.payload for each in channel.parse(Hook(hook.headers, json.dumps(pushes[0]).encode()).request)]
    events = [event for each in stored for event in channel.events(each["name"], json.loads(each["body"]))]
    assert [each.branch for each in events] == list(map(str, range(50)))
    assert max(len(each["body"]) for each in stored) <= len(hook.body) + 10
