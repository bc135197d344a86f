from tests.github.standin import GitHubStandIn
from tests.scm.suite import ConductSuite


class TestGitHub(ConductSuite):
    stand_in = GitHubStandIn
