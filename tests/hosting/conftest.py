import pytest

from tests.hosting.git_server import GitServer


@pytest.fixture(scope="module")
def git_server(tmp_path_factory):
    with GitServer(tmp_path_factory.mktemp("git") / "repos") as server:
        yield server
