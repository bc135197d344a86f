import pytest

from bdk.testing import run
from tests.core.packs import install


@pytest.fixture
def sample_env(tmp_path_factory):
    return install(tmp_path_factory.mktemp("site"), "sample")


@pytest.fixture
def bdk(sample_env, tmp_path):
    return lambda *args, env=None: run(*args, cwd=tmp_path, env=sample_env | (env or {}))
