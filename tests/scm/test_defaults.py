"""What every forge's channel offers, and how its commands read what people type."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdk.errors import InvalidError, UsageError
from bdk.sessions import Session
from bdk_bitbucket import BitbucketChannel
from bdk_bitbucket.locating import locate as locate_on_bitbucket
from bdk_bitbucket.sites import Site
from bdk_github import GitHubChannel
from bdk_github.commands.replay import _locate as locate_on_github
from bdk_gitlab import GitLabChannel
from bdk_gitlab.commands.replay import _locate as locate_on_gitlab
from bdk_scm.posting import thread_at

PIECES = st.sampled_from([*"/#!?@[:.~ ²7", "a", "a/b", "/-", "9" * 20, "/projects", "/repos", "/2.0", "issue-"])
NOISE = st.lists(PIECES, max_size=5).map("".join)
STARTS = st.sampled_from(["", "a/b", "https://", "https://github.com/a/b", "https://git.example/a/b"])
MIDDLES = st.sampled_from(["", "#7", "!7", "/pull/7", "/merge_requests/7", "/pull-requests/7"])


@pytest.mark.parametrize("kind", [GitHubChannel, GitLabChannel, BitbucketChannel])
async def test_approving_merging_and_pushing_are_opt_in(kind):
    session = Session(session_id="s", principal="p", attributes={"scm": {"repo": "a/b", "number": 1, "kind": "pull"}})
    default, more = [{tool.name for tool in await each.tools(session)} for each in (kind(), kind(enable=["pr_merge"]))]
    reading = {"pr_details", "pr_files", "pr_diff", "pr_comments", "repo_read_file", "repo_checkout"}
    assert (default - reading, more - default) == ({"pr_comment", "pr_review", "pr_set_status"}, {"pr_merge"})


@given(st.tuples(STARTS, NOISE, MIDDLES, NOISE).map("".join))
def test_any_address_is_read_or_refused(text):
    readers = [
        locate_on_github,
        lambda text: locate_on_gitlab(text, "https://git.example"),
        lambda text: locate_on_bitbucket(text, Site.at("git.example")),
        lambda text: (thread_at(text).repo, thread_at(text).number),
    ]
    for reader in readers:
        with suppress(InvalidError, UsageError):
            repo, number = reader(text)
            assert (bool(repo), str(number) in text) == (True, True)
    with suppress(InvalidError):
        assert Site.at(text).open(None).api.base.host
