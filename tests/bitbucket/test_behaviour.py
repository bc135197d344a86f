import pytest

from tests.bitbucket.cloud import CloudStandIn
from tests.bitbucket.datacenter import DataCenterStandIn
from tests.scm.conduct import ConductSuite
from tests.scm.suite import ForgeSuite


@pytest.mark.heavy
class TestCloud(ConductSuite):
    stand_in = CloudStandIn


class TestDataCenter(ForgeSuite):
    stand_in = DataCenterStandIn
