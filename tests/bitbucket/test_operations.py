"""Every operation on both editions. Given Atlassian's descriptions, each request and answer is checked too."""

import asyncio
import json
import os
import re
from contextlib import aclosing
from pathlib import Path
from urllib.parse import unquote

import pytest
from jsonschema import Draft202012Validator

from bdk_bitbucket.catalogue import Operation, apply, take
from bdk_bitbucket.sites import Site
from bdk_scm.model import InlineComment, Thread, User
from tests.bitbucket.cloud import CloudStandIn
from tests.bitbucket.datacenter import DataCenterStandIn
from tests.scm.standin import AGENT, STRANGER, TOKEN

DESCRIPTIONS = os.environ.get("BDK_TEST_BITBUCKET_OPENAPI")
"""A folder with cloud.json and server.json."""


async def use(forge):
    branch = forge.open().branch
    async with aclosing(Site.at(forge.url + forge.api_path).open(TOKEN)) as bb:

        async def do(operation_name, **given):
            operation = Operation(operation_name)
            started = await operation.start(bb, given if "project" in given else {"repo": forge.repo, **given})
            if operation.lists:
                return (await take(started, None))[0]
            return await apply(started) if operation.writes else started

        assert [each.repo for each in await do("repo_list", project="acme")] == [forge.repo]
        assert (await do("repo_cat", path="OWNERS", ref=branch)) == b"stan\n"
        assert (await do("commit_list", ref=branch))[0].parents == [(await do("commit_get", commit="main")).id]
        for kind in ("tag", "branch"):
            assert [(await do(f"{kind}_create", name="v/1")).changed for _ in range(2)] == [True, False]
            await do(f"{kind}_delete", name="v/1")
            assert "v/1" not in [each.name for each in await do(f"{kind}_list")]
        await do("build_set", commit=branch, name="ci", state="failure", branch=branch)
        assert forge.calls[-1].json.items() & {("refname", branch), ("ref", f"refs/heads/{branch}")}
        assert [each.state for each in await do("build_list", commit=branch)] == ["failure"]

        assert (await do("pr_create", branch=branch, title="Two")).url.endswith("/2")
        await do("pr_update", number=2, reviewer=STRANGER)
        await do("pr_update", number=2, body="Words.")
        await do("pr_update", number=2, title="Three")
        assert forge.pulls[2].body == "Words."
        assert (await do("pr_update", number=2, body="")).changed
        assert forge.pulls[2].body == ""
        await do("pr_review", number=2, verdict="approved")
        pull, pr, thread = forge.pulls[2], await bb.pull_request(forge.repo, 2), Thread(forge.repo, 2)
        assert (pull.title, pull.reviewers, pull.approvals) == ("Three", [STRANGER], [AGENT])
        await bb.withdraw_approval(pr)
        await bb.review(pr, [InlineComment(path="app.py", old_path="app.py", line=1, old_line=1, body="One.")])
        await do("pr_comment", number=2, body="Two.", reply_to=pull.notes[0].id)
        first, reply = await bb.comments(thread)
        await bb.edit_comment(thread, first, "Edited.")
        await bb.delete_comment(thread, reply)
        assert (pull.approvals, [each.body for each in await do("pr_comments", number=2)]) == ([], ["Edited."])
        assert b"+three = 3" in await do("pr_diff", number=2)
        assert [each.path for each in (await bb.changes(pr)).files] == ["OWNERS", "app.py"]
        assert not await bb.can_write(forge.repo, User(STRANGER, "0"))
        await do("pr_decline", number=2)
        await do("pr_merge", number=1, method="squash")
        assert [each.state for each in await do("pr_list", state="all")] == ["closed", "merged"]


def misfits(document, described, body):
    if not isinstance(body, dict):
        return []
    if "$ref" in described:
        described = document["components"]["requestBodies"][described["$ref"].rpartition("/")[2]]
    schema = next(iter(described.get("content", {}).values()), {}).get("schema", {})
    errors = Draft202012Validator({**schema, "components": document["components"]}).iter_errors(body)
    # Atlassian's own examples leave out what its schemas require, and give an anchor's path as text.
    return [each for each in errors if each.validator != "required" and each.json_path != "$.anchor.path"]


def faults(document, call):
    path = re.sub(r"^/(2\.0|git/rest)", "", unquote(call.path)).replace("v/1", "v1")
    for template in sorted(document["paths"], key=lambda template: (template.count("{"), -len(template))):
        found = document["paths"][template].get(call.method.lower())
        if found and re.fullmatch(re.sub(r"\{[^}]+\}", "[^/]+", template), path):
            status, answer, *_ = call.answer
            if str(status) not in found["responses"]:
                return [f"{template} never answers {status}"]
            sent = misfits(document, found.get("requestBody", {}), call.json)
            answered = misfits(document, found["responses"][str(status)], answer)
            return [f"{call.method} {template} {each.json_path}: {each.message}" for each in [*sent, *answered]]
    return [f"There is no {call.method} {path}"]


@pytest.mark.parametrize(("stand_in", "edition"), [(CloudStandIn, "cloud"), (DataCenterStandIn, "server")])
def test_every_operation(stand_in, edition, tmp_path):
    with stand_in(tmp_path) as forge:
        asyncio.run(use(forge))
    if DESCRIPTIONS:
        document = json.loads(Path(DESCRIPTIONS, f"{edition}.json").read_bytes())
        assert [fault for call in forge.calls for fault in faults(document, call)] == []
