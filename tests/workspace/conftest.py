import pytest

from bdk.testing import ScriptedModel, write_project
from bdk_runtime.host import open_host
from bdk_runtime.loading.loader import load_project, require_valid
from tests.workspace.bench import AGENT, Bench


@pytest.fixture
def files():
    """More files for the project. Parametrize to change them."""
    return {}


@pytest.fixture
async def bench(tmp_path, files):
    project = load_project(write_project(tmp_path / "project", AGENT | files))
    require_valid(project)
    model = ScriptedModel(lambda request: "Done.")
    async with open_host(project, project.root / ".bdk", model=model) as host:
        bench = Bench(host, model)
        bench.session_id = await bench.start()
        yield bench
