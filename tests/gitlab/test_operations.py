"""Every request that the pack sends. Given GitLab's description, each request and answer is checked too."""

import asyncio
import os
from contextlib import aclosing
from pathlib import Path

import pytest
import yaml

from bdk_gitlab.forge import GitLab, GitLabApi
from bdk_scm.model import InlineComment, Status, Thread, User
from tests.gitlab.description import faults
from tests.gitlab.standin import GitLabStandIn, user
from tests.scm.standin import AGENT, STRANGER, TOKEN, WRITER

DESCRIPTION = os.environ.get("BDK_TEST_GITLAB_OPENAPI")
"""A copy of `doc/api/openapi/openapi_v2.yaml` from GitLab's repository."""


async def use(forge):
    repo, branch = forge.repo, forge.open().branch
    async with aclosing(GitLab(GitLabApi(forge.url, TOKEN))) as gitlab:
        assert await gitlab.username(user(WRITER)["id"]) == WRITER
        assert [await gitlab.can_write(repo, User(name, "")) for name in (WRITER, STRANGER)] == [True, False]
        base = await gitlab.default_branch(repo)
        opened = await gitlab.open_pull_request(repo, head=branch, base=base, title="Two", draft=True)
        assert (opened.number, opened.draft, opened.base_sha) == (2, True, forge.main)

        pull, pr, thread = forge.pulls[1], await gitlab.pull_request(repo, 1), Thread(repo, 1)
        assert [each.path for each in (await gitlab.changes(pr)).files] == ["OWNERS", "app.py"]
        assert await gitlab.read_file(repo, "OWNERS", pr.head_sha) == b"stan\n"
        for state in ("pending", "pending", "failure", "success"):
            await gitlab.set_status(repo, pr.head_sha, Status(name="ci", state=state, url="https://example.com"))
            assert forge.statuses[pr.head_sha] == {"ci": state}

        await gitlab.review(pr, [InlineComment(path="app.py", old_path="app.py", line=1, old_line=1, body="One.")])
        await gitlab.comment(thread, "Two.", reply_to=f"d{pull.notes[0].id}")
        await gitlab.comment(thread, "Three.")
        first, reply, _ = await gitlab.comments(thread)
        await gitlab.edit_comment(thread, first, "Edited.")
        await gitlab.delete_comment(thread, reply)
        assert [note.body for note in pull.notes] == ["Edited.", "Three."]

        await gitlab.request_reviewers(pr, [STRANGER])
        for _ in range(2):
            await gitlab.approve(pr)
        assert (pull.reviewers, pull.approvals) == ([STRANGER], [AGENT])
        for _ in range(2):
            await gitlab.withdraw_approval(pr)
        await gitlab.merge(pr, "squash")
        assert (pull.approvals, (await gitlab.pull_request(repo, 1)).merge_sha) == ([], pull.head)


def test_every_operation(tmp_path):
    with GitLabStandIn(tmp_path) as forge:
        asyncio.run(use(forge))
    if DESCRIPTION:
        document = yaml.load(Path(DESCRIPTION).read_bytes(), yaml.CSafeLoader)
        found = {fault for call in forge.calls for fault in faults(document, call)}
        assert not found, "\n".join(sorted(found))


@pytest.mark.parametrize("standing", [{"state": "blocked"}, {"membership_state": "awaiting"}])
async def test_a_developer_who_is_not_active_may_not_write(standing, tmp_path):
    with GitLabStandIn(tmp_path) as forge:
        forge.after_answer = lambda call: (200, call.answer[1] | standing)
        async with aclosing(GitLab(GitLabApi(forge.url, TOKEN))) as gitlab:
            assert not await gitlab.can_write(forge.repo, User(WRITER, str(user(WRITER)["id"])))


async def test_a_status_is_sent_again_while_another_is_being_written(tmp_path):
    with GitLabStandIn(tmp_path) as forge:
        forge.after_answer = lambda call: (409, {"message": "Locked"}) if len(forge.calls) == 1 else None
        async with aclosing(GitLab(GitLabApi(forge.url, TOKEN))) as gitlab:
            await gitlab.set_status(forge.repo, forge.main, Status("ci", "success"))
    assert [call.json["state"] for call in forge.calls] == ["success", "success"]


async def test_files_that_gitlab_withholds_are_named(tmp_path):
    flags = [{"too_large": True}, {"too_large": False, "collapsed": True}, {}, {"too_large": False}]
    with GitLabStandIn(tmp_path) as forge:
        forge.most_files = 1
        listed = [{"new_path": "a", "diff": "", **each} for each in flags]
        forge.after_answer = lambda call: (200, listed) if call.path.endswith("/diffs") else None
        async with aclosing(GitLab(GitLabApi(forge.url, TOKEN))) as gitlab:
            changes = await gitlab.changes(await gitlab.pull_request(forge.repo, forge.open().number))
    assert ([file.patch for file in changes.files], "lists only" in changes.left_out) == ([None, None, None, ""], True)
