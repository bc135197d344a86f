"""What only Cloud does: merging in the background, and keeping a fork's commits in the fork."""

from contextlib import aclosing

import pytest

from bdk.errors import InvalidError
from bdk_bitbucket.sites import Site
from tests.bitbucket.cloud import CloudStandIn
from tests.scm.standin import TOKEN


@pytest.fixture(scope="module")
def forge(tmp_path_factory):
    with CloudStandIn(tmp_path_factory.mktemp("cloud")) as forge:
        yield forge


@pytest.fixture
async def bb(forge):
    forge.after_answer = None
    async with aclosing(Site.at(forge.url + forge.api_path).open(TOKEN)) as bb:
        yield bb


async def merge_slowly(forge, bb, states):
    def answer(call):
        if call.path.endswith("/merge"):
            return 202, b"", {"Location": f"{forge.url}{call.path}/task-status/7"}
        return states.pop(0)

    pr = await bb.pull_request(forge.repo, forge.open().number)
    forge.after_answer = answer
    await bb.merge(pr)


async def test_a_slow_merge_is_waited_for(forge, bb, monkeypatch):
    monkeypatch.setattr("bdk_bitbucket.cloud.forge.MERGE_POLL_SECONDS", 0)
    states = [(200, {"task_status": state}) for state in ("PENDING", "PENDING", "SUCCESS")]
    await merge_slowly(forge, bb, states)
    assert states == []


async def test_a_slow_merge_that_fails_says_why(forge, bb):
    with pytest.raises(InvalidError, match="There are conflicts"):
        await merge_slowly(forge, bb, [forge.error(400, "There are conflicts.")])


@pytest.mark.parametrize("readable", [True, False])
async def test_a_forks_head_is_read_from_the_fork(forge, bb, readable):
    pull = forge.open()
    data = forge.pull_json(pull)
    data["source"]["repository"]["full_name"] = "stan/shop"
    commit = (200, {"hash": pull.head}) if readable else forge.error(403, "Access denied.")
    answers = {
        f"/2.0/repositories/acme/shop/pullrequests/{pull.number}": (200, data),
        f"/2.0/repositories/stan/shop/commit/{pull.head[:12]}": commit,
    }
    forge.after_answer = lambda call: answers.get(call.path)
    pr = await bb.pull_request(forge.repo, pull.number)
    assert (pr.repo, bb.holder_of_head(pr)) == ("acme/shop", "stan/shop")
    assert pr.head_sha == (pull.head if readable else pull.head[:12])


@pytest.mark.parametrize(("status", "patches"), [(555, [False, False]), (200, [True, False])])
async def test_files_that_the_diff_lacks_are_still_listed(forge, bb, monkeypatch, status, patches):
    monkeypatch.setattr("bdk_scm.api.RETRY_PAUSES", ())
    pull = forge.open()
    cut = forge.diff(pull).rpartition("diff --git")[0].encode()
    forge.after_answer = lambda call: (status, cut) if call.path.endswith(f"/diff/{pull.number}") else None
    files = (await bb.changes(await bb.pull_request(forge.repo, pull.number))).files
    assert [(file.path, file.additions) for file in files] == [("OWNERS", 1), ("app.py", 2)]
    assert [file.patch is not None for file in files] == patches
