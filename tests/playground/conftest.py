import pytest

from bdk.testing import ScriptedModel, serve, write_project
from tests.playground.agent import FILES, TOKEN, respond


@pytest.fixture(scope="session")
def model():
    with ScriptedModel(respond).serve() as server:
        yield server


@pytest.fixture(scope="session")
def server(model, tmp_path_factory):
    project = write_project(tmp_path_factory.mktemp("playground") / "support", FILES)
    env = model.env | {"BDK_BEARER_TOKEN": TOKEN, "BDK_MODEL": "openai/gpt-5"}
    with serve(project, "--dev", "--mode", "multi", env=env) as served:
        yield served
