import pytest

from bdk.testing import ScriptedModel
from tests.server.support import pack_env


@pytest.fixture(scope="module")
def model():
    """Answers with its instructions, unless a test adds steps."""
    return ScriptedModel(lambda request: request.instructions)


@pytest.fixture(scope="module")
def env(model, tmp_path_factory):
    with model.serve() as server:
        yield {**server.env, **pack_env(tmp_path_factory.mktemp("pack"))}
