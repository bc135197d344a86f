from tests.github.standin import GitHubStandIn
from tests.scm.conduct import ConductSuite
from tests.scm.suite import ForgeSuite


class TestGitHub(ForgeSuite, ConductSuite):
    stand_in = GitHubStandIn
