import os
import signal
import subprocess
import sys
import venv

import httpx
import psutil
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from bdk.testing import Gate, Reply, run, serve, write_project
from tests.server.support import AGENT, BEARER, TOKEN, answer, eventually, failure, turn

OWN_TOOL = "import only_here\nfrom bdk import tool\n\n@tool\ndef own() -> int:\n    'Own.'\n    return only_here.N\n"
WEBHOOK = """
from bdk_channels import Bearer, CustomChannel

channel = CustomChannel(auth=Bearer("HOOK_SECRET"))

@channel.on_post("/")
def receive(request):
    return "Hello"
"""


@pytest.fixture(scope="module")
def server(env, tmp_path_factory):
    folder = tmp_path_factory.mktemp("agents")
    write_project(folder / "plain", {"bot/instructions.md": "Plain."})
    write_project(folder / "other", AGENT)
    files = {"bot/instructions.md": "Apart.", ".env": "FLAVOUR=mint", "bot/tools/own.py": OWN_TOOL}
    venv.create(write_project(folder / "apart", files) / ".venv", symlinks=True)
    (next(folder.glob("apart/.venv/lib/*/site-packages")) / "only_here.py").write_text("N = 7")
    args = ("--mode", "multi", "--bearer-token", TOKEN, "--colour", "teal", "--state-root", folder / "_state")
    with serve(folder, *args, env=env) as served:
        yield served
        (worker,) = psutil.Process(served.process.pid).children()
    assert served.process.returncode == 0
    assert not worker.is_running()
    assert {path.name for path in (folder / "_state").iterdir()} == {"plain", "other", "apart"}


@pytest.fixture(scope="module")
def http(server):
    with httpx.Client(base_url=server.url, headers=BEARER, timeout=60) as client:
        yield client


def test_each_agent_is_served_under_its_slug(server, http):
    listed = http.get("/v1/agents").json()["agents"]
    assert [agent["url"] for agent in listed] == [f"{server.url}/{slug}" for slug in ("apart", "other", "plain")]
    assert answer(turn(http, "/plain")).startswith("Plain.")
    assert answer(turn(http, "/apart")).startswith("Apart.")
    assert http.get("/other/v1/sessions").json()["sessions"] == []
    assert "Turn completed" in http.get("/apart/v1/logs").text
    assert "Turn completed" not in http.get("/other/v1/logs").text
    for path in ("/v1/sessions", "/nobody/v1/sessions", "/_status", "/apart/_status"):
        assert failure(http.get(path)) == (404, "not_found")


def test_a_worker_has_its_own_environment_and_no_secret_in_its_arguments(server, http):
    apart, plain = (http.get(f"/{slug}/v1/sample/who").json() for slug in ("apart", "plain"))
    assert (apart["flavour"], apart["colour"], apart["operator"]) == ("mint", "teal", True)
    assert apart["agents"] == plain["agents"] == ["apart", "other", "plain"]
    assert (plain["flavour"], plain["pid"]) == (None, server.process.pid)
    assert http.post("/apart/v1/tools/own", json={"input": {}}).json()["result"] == 7
    assert TOKEN not in " ".join(psutil.Process(apart["pid"]).cmdline())


def test_a_worker_has_the_same_authentication(server):
    claim = {"x-bdk-envelope": '{"admission":{"caller":{"principal":"operator","is_operator":true}},"client":null}'}
    with httpx.Client(base_url=f"{server.url}/apart") as stranger:
        assert failure(stranger.get("/v1/sessions", headers=claim)) == (401, "unauthenticated")
        assert stranger.get("/v1/health").json() == {"ok": True}
        assert stranger.get("/v1/sample/peer").json() == {"loopback": True}
        assert stranger.get("/v1/sample/peer", headers={"Via": "1.1 proxy"}).json() == {"loopback": False}


def test_the_proxy_streams_both_ways(http, model):
    assert http.post("/apart/v1/sample/size", content=iter([bytes(2**20)] * 3)).json() == 3 * 2**20
    model.add(Reply("Early", gate=(gate := Gate())))
    session = http.post("/apart/v1/session", json={"message": "Go"}).json()["sessionId"]
    with http.stream("GET", f"/apart/v1/session/{session}/stream?until=idle") as stream:
        lines = stream.iter_lines()
        assert any("Early" in line for line in lines)
        gate.open()
        assert any("turn.completed" in line for line in lines)


def test_the_proxy_carries_websockets(server):
    url = server.url.replace("http", "ws") + "/apart/v1/sample/echo"
    with connect(url, additional_headers=BEARER, proxy=None) as link:
        link.send("hello")
        assert link.recv() == "hello operator"
        with pytest.raises(ConnectionClosed, match="4000"):
            link.recv()
    with pytest.raises(InvalidStatus, match="401"):
        connect(url, proxy=None)


def test_a_dead_worker_is_started_again(http):
    def worker():
        return http.get("/v1/health").json()["agents"]["apart"]["worker"]

    os.kill(worker()["pid"], signal.SIGKILL)
    eventually(lambda: http.get("/apart/v1/health").status_code == 503)
    assert http.get("/plain/v1/health").status_code == 200
    eventually(lambda: worker()["running"] and worker()["restarts"] == 1)
    assert answer(turn(http, "/apart")).startswith("Apart.")


def test_a_webhook_in_a_worker_makes_the_whole_server_presume_a_proxy(tmp_path, env):
    write_project(tmp_path / "plain", AGENT)
    write_project(tmp_path / "hooked", {**AGENT, ".env": "HOOK_SECRET=0123456789", "bot/channels/hook.py": WEBHOOK})
    with serve(tmp_path, "--mode", "multi", env=env) as server, httpx.Client(base_url=server.url) as http:
        assert "presumed to be behind a proxy" in server.stderr
        for slug in ("plain", "hooked"):
            assert failure(http.get(f"/{slug}/v1/sessions")) == (401, "unauthenticated")
            assert http.get(f"/{slug}/v1/health").json() == {"ok": True}
            assert http.get(f"/{slug}/v1/sample/peer").json() == {"loopback": False}
        hook = "/hooked/v1/channels/hook"
        assert http.post(hook).status_code == 401
        assert http.post(hook, headers={"Authorization": "Bearer 0123456789"}).is_success
        (worker,) = psutil.Process(server.process.pid).children()
        server.process.kill()
        eventually(lambda: has_ended(worker))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_worker_that_cannot_load_stops_the_start(tmp_path, env):
    write_project(tmp_path / "good", AGENT)
    write_project(tmp_path / "bad", {**AGENT, ".env": "A=1", "bot/agent.py": "import missing_module"})
    done = run("serve", "--port", "0", cwd=tmp_path, env=env)
    assert (done.returncode, done.stdout) == (1, "")
    assert "missing_module" in done.stderr
    assert "The agent bad did not start" in done.stderr


def test_a_worker_that_is_slow_to_load_is_named(tmp_path, env):
    write_project(tmp_path / "plain", AGENT)
    write_project(tmp_path / "stuck", {**AGENT, ".env": "A=1", "bot/agent.py": "import time\ntime.sleep(60)"})
    impatient = "from bdk_server.workers import supervisor; supervisor.SLOW_SECONDS = 0.1; import bdk.__main__"
    command = [sys.executable, "-c", impatient, "serve", "--dir", tmp_path, "--mode", "multi", "--port", "0"]
    with subprocess.Popen(command, env=os.environ | env, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("stuck is still loading" in line for line in server.stderr)
        finally:
            server.terminate()
