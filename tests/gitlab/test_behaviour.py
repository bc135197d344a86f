from tests.gitlab.standin import GitLabStandIn
from tests.scm.suite import ForgeSuite


class TestGitLab(ForgeSuite):
    stand_in = GitLabStandIn
