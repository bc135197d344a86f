import httpx
import pytest

from tests.sessions.agent import local_agent, served_agent


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    with served_agent(tmp_path_factory.mktemp("served")) as agent:
        yield agent


@pytest.fixture
def local(tmp_path):
    with local_agent(tmp_path) as agent:
        yield agent


@pytest.fixture(scope="session")
def http(served):
    with httpx.Client(base_url=served.url, timeout=60, trust_env=False) as client:
        yield client
