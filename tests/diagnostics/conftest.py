import pytest

from bdk.models import ToolResult
from bdk.testing import ScriptedModel, call, serve, write_project
from tests.diagnostics.support import FILES, TIMED, Machine


def respond(request):
    last = request.messages[-1]
    if isinstance(last, ToolResult) or "hello" in last.text:
        return "Done."
    return [call("price", item="coffee"), call("leak")]


@pytest.fixture(scope="session")
def model_env():
    with ScriptedModel(respond).serve() as server:
        yield server.env


@pytest.fixture(scope="session")
def shop(tmp_path_factory, model_env):
    machine = Machine(tmp_path_factory.mktemp("shop"), model_env)
    with serve(write_project(machine.repo / "shop", FILES | TIMED), "--dev", env=machine.env) as machine.server:
        machine.id = "shop-" + machine.server.url.rpartition(":")[2]
        yield machine


@pytest.fixture
def machine(tmp_path, model_env):
    return Machine(tmp_path, model_env)
