import pytest

from bdk.testing import call
from tests.bitbucket.cloud import CloudStandIn
from tests.bitbucket.datacenter import DataCenterStandIn
from tests.scm.conduct import ConductSuite
from tests.scm.suite import ForgeSuite


@pytest.mark.heavy
class TestCloud(ForgeSuite, ConductSuite):
    stand_in = CloudStandIn


@pytest.mark.heavy
class TestDataCenterConduct(ConductSuite):
    stand_in = DataCenterStandIn


class TestDataCenter(ForgeSuite):
    stand_in = DataCenterStandIn

    def test_a_status_names_the_pull_requests_branch(self, rig):
        pull = rig.reviewed(call("pr_set_status", state="success"), "Fine.")
        (sent,) = (each.json for each in rig.forge.calls if each.path.endswith(f"{pull.head}/builds"))
        assert sent["ref"] == f"refs/heads/{pull.branch}"
