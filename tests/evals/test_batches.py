import time

import httpx
import pytest

from bdk.testing import ScriptedModel, run, serve
from tests.evals.support import project

CASES = """
from pathlib import Path
HERE = Path(__file__).parent

@case(script=["Hello"])
async def quick(t):
    with (HERE / "runs").open("a") as runs: runs.write("x")
    await t.send("Hi")
    t.succeeded()
@case(script=["Hello"])
async def held(t):
    while not (HERE / "go").exists(): await asyncio.sleep(0.01)
    await t.send("Hi")
    t.succeeded()
"""


@pytest.fixture(scope="module")
def env():
    with ScriptedModel().serve() as model:
        yield model.env


def until(url, condition):
    deadline = time.monotonic() + 60
    while not condition((answer := httpx.get(url).json())["run"]):
        assert time.monotonic() < deadline, answer
        time.sleep(0.02)
    return answer


def test_batches_are_watched_cancelled_and_survive_restarts(tmp_path, env):
    root = project(tmp_path, CASES)
    with serve(root, env=env) as server:
        runs, target = f"{server.url}/v1/dev/evals/runs", ["--url", server.url, "--json"]
        assert [case["id"] for case in run("eval", "--list", "a/held", *target).json] == ["a/held"]
        assert run("eval", "nothing", *target).returncode == 2
        for body in ({"id": ["a"]}, {"ids": "a"}, {"timeoutMs": 0}, []):
            assert httpx.post(runs, json=body).status_code == 400
        assert httpx.get(f"{runs}/eval_0").json()["error"] == "unknown_eval"

        cancelled = httpx.post(runs, json={"ids": ["a/held"]}).json()["evalId"]
        assert run("eval", "cancel", cancelled, *target).json["status"] == "cancelled"
        assert run("eval", "status", cancelled, *target).returncode == 1

        eval_id = run("eval", "--no-wait", *target).json["evalId"]
        until(f"{runs}/{eval_id}", lambda batch: batch["done"] == 1)
        assert run("eval", "status", eval_id, *target).returncode == 3
        server.process.kill()
    with serve(root, env=env) as server:
        assert httpx.get(f"{server.url}/v1/health").json()["ok"]
    (root / "evals/go").touch()
    with serve(root, env=env) as server:
        runs, target = f"{server.url}/v1/dev/evals/runs", ["--url", server.url, "--json"]
        page = until(f"{runs}/{eval_id}?after=1", lambda batch: batch["status"] != "running")
        assert ([each["id"] for each in page["results"]], page["next"]) == (["a/held"], 2)
        assert (root / "evals/runs").read_text() == "x"
        status = run("eval", "status", eval_id, *target)
        assert (status.returncode, status.json["passed"]) == (0, 2)
        assert httpx.post(f"{runs}/{eval_id}/cancel").status_code == 409

        project(root, "@case\nasync def edited(t): assert not t", {})
        (root / "evals/evals.config.py").write_text("from bdk_evals import *\nconfig = Config(max_playground_runs=2)")
        done = run("eval", *target)
        assert (done.returncode, done.json["results"][0]["id"]) == (1, "a/edited")
        assert [each["evalId"] for each in httpx.get(runs).json()["runs"]] == [done.json["evalId"], eval_id]


def test_only_the_operator_may_use_the_routes(tmp_path, env):
    with serve(project(tmp_path, CASES), "--allow-anonymous", env=env) as server:
        assert httpx.get(f"{server.url}/v1/dev/evals").status_code == 403
        assert httpx.post(f"{server.url}/v1/dev/evals/runs").status_code == 403
