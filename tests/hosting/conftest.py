import pytest

from tests.github.standin import GitHubStandIn
from tests.hosting.git_server import GitServer
from tests.hosting.plane import control_plane


@pytest.fixture(scope="module")
def git_server(tmp_path_factory):
    with GitServer(tmp_path_factory.mktemp("git") / "repos") as server:
        yield server


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    """For tests in which no release runs, so that they need no sandbox."""
    with control_plane(tmp_path_factory.mktemp("hosting"), "--no-sandbox") as running:
        yield running


@pytest.fixture(scope="module")
def forge(tmp_path_factory):
    with GitHubStandIn(tmp_path_factory.mktemp("forge")) as server:
        yield server
