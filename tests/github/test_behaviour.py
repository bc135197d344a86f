from tests.github.standin import GitHubStandIn
from tests.scm.conduct import ConductSuite


class TestGitHub(ConductSuite):
    stand_in = GitHubStandIn
