import pytest

from tests.gitlab.standin import GitLabStandIn
from tests.scm.conduct import ConductSuite
from tests.scm.suite import ForgeSuite


class TestGitLab(ForgeSuite):
    stand_in = GitLabStandIn


@pytest.mark.heavy
class TestConduct(ConductSuite):
    stand_in = GitLabStandIn
