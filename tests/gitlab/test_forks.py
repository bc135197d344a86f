from contextlib import aclosing

import pytest

from bdk_gitlab.forge import GitLab, GitLabApi
from tests.gitlab.standin import MISSING, GitLabStandIn
from tests.scm.standin import TOKEN


@pytest.mark.parametrize(
    ("fork", "head_repo"), [((200, {"path_with_namespace": "stan/shop"}), "stan/shop"), (MISSING, "")]
)
async def test_a_forks_head_is_read_from_the_target_even_if_the_fork_is_hidden(fork, head_repo, tmp_path):
    with GitLabStandIn(tmp_path) as forge:
        answers = {"1": (200, forge.pull_json(forge.open()) | {"source_project_id": 2}), "2": fork}
        forge.after_answer = lambda call: answers.get(call.path.rpartition("/")[2])
        async with aclosing(GitLab(GitLabApi(forge.url, TOKEN))) as gitlab:
            pr = await gitlab.pull_request(forge.repo, 1)
            owners = await gitlab.read_file(gitlab.holder_of_head(pr), "OWNERS", pr.head_sha)
    assert (pr.head_repo, owners) == (head_repo, b"stan\n")
