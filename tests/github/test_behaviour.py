from tests.github.standin import GitHubStandIn
from tests.scm.suite import ForgeSuite


class TestGitHub(ForgeSuite):
    stand_in = GitHubStandIn
