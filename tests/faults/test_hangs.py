"""Models, tools and clients that never finish."""

import asyncio
import itertools
import socket

import httpx
import psutil
import pytest
from starlette.responses import Response

from bdk.testing import ScriptedModel, call, run, serve, write_project
from bdk_server.web import running
from bdk_server.web.ports import listen
from tests.models.provider import STREAM_HEAD, Provider, answer, chunk, event, piece
from tests.server.support import AGENT, eventually, turn

STUCK_TOOLS = {
    "bot/tools/kit.py": '''
import asyncio, contextlib, threading
from bdk import tool

@tool(timeout=0.05)
def blocked() -> str:
    """Hold a thread."""
    threading.Event().wait()

@tool(timeout=0.05)
async def offloaded() -> str:
    """Hold a thread of the loop's own pool."""
    await asyncio.to_thread(threading.Event().wait)

@tool(timeout=0.05)
async def deaf() -> str:
    """Swallow every cancellation."""
    while True:
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(3600)
'''
}


def stuck_model():
    return ScriptedModel([[call("blocked"), call("offloaded"), call("deaf")], "Gave up."]).serve()


def unread(port, path):
    """Send a request, and read no more than the start of its answer."""
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.settimeout(60)
    client.connect(("127.0.0.1", port))
    client.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    assert client.recv(12) == b"HTTP/1.1 200"
    return client


@pytest.mark.heavy
async def test_tools_that_never_return_hold_up_neither_a_command_nor_a_server(tmp_path):
    write_project(tmp_path, AGENT | STUCK_TOOLS)

    def by_command():
        with stuck_model() as model:
            ran = run("run", "--message", "Go", "--state-root", tmp_path / "state", cwd=tmp_path, env=model.env)
        assert (ran.returncode, ran.json["trajectory"]["finalText"]) == (0, "Gave up.")
        assert ran.stdout.count("timed out after 0.05 s") >= 3
        assert "Traceback" not in ran.stderr

    def by_http():
        with stuck_model() as model, serve(tmp_path, env=model.env) as server:
            with httpx.Client(base_url=server.url, timeout=60) as http:
                results = [each["data"]["output"] for each in turn(http) if each["type"] == "action.result"]
            assert ["timed out" in each for each in results] == [True] * 3
            server.process.terminate()
            assert server.process.wait(60) == 0

    await asyncio.gather(asyncio.to_thread(by_command), asyncio.to_thread(by_http))


@pytest.mark.heavy
@pytest.mark.parametrize("drips", [False, True])
async def test_a_model_that_hangs_or_drips_fails_the_turn_and_the_session_goes_on(tmp_path, drips):
    write_project(tmp_path, AGENT)
    provider = await Provider().start()
    drip = [piece(event(chunk(content="."))), 0.05] if drips else [3600]
    endless = [itertools.chain([STREAM_HEAD], itertools.cycle(drip)) for _ in range(2)]
    provider.replies += [*endless, answer("Back.")]
    env = {"BDK_MODEL": "openai/slow", "OPENAI_BASE_URL": provider.url, "OPENAI_API_KEY": "none"}
    env["BDK_MODEL_TIMEOUT"] = "1.5"

    def use():
        ran = run("run", "--message", "First", cwd=tmp_path, env=env)
        assert (ran.returncode, "took over 1.5 s (BDK_MODEL_TIMEOUT)" in ran.stdout) == (1, True)
        with serve(tmp_path, env=env) as server, httpx.Client(base_url=server.url, timeout=60) as http:
            assert "BDK_MODEL_TIMEOUT" in turn(http)[-2]["data"]["message"]
            path = f"/v1/session/{ran.json['sessionId']}"
            http.post(path, json={"message": "Second"}).raise_for_status()
            assert '"text":"Back."' in http.get(f"{path}/stream?until=idle").text

    try:
        await asyncio.to_thread(use)
    finally:
        await provider.stop()
    assert "First" in str(provider.sent)


@pytest.mark.heavy
def test_clients_that_never_read_hold_up_neither_a_turn_nor_the_shutdown(tmp_path):
    write_project(tmp_path, AGENT | {"bot/agent.py": "from bdk import Agent\nagent = Agent(compact_at_tokens=10**9)"})
    with (
        ScriptedModel(["Ready.", "y" * 3_000_000]).serve() as model,
        serve(tmp_path, "--grace", "0", env=model.env) as server,
        httpx.Client(base_url=server.url, timeout=60) as http,
    ):
        path = f"/v1/session/{turn(http)[0]['sessionId']}"
        clients = [unread(http.base_url.port, f"{path}/stream") for _ in range(3)]
        http.post(path, json={"message": "More"}).raise_for_status()
        assert "session.waiting" in http.get(f"{path}/stream?until=idle").text.splitlines()[-1]
        server.process.terminate()
        assert server.process.wait(60) == 0
        assert "Traceback" not in server.stderr
    for client in clients:
        client.close()


async def test_a_client_that_never_reads_is_dropped_with_its_answer(monkeypatch):
    monkeypatch.setattr(running, "STALL_SECONDS", 0.05)

    def is_connected(port):
        return any(each.raddr and each.laddr.port == port for each in psutil.Process().net_connections("tcp4"))

    with listen("127.0.0.1", 0) as listener:
        port = listener.getsockname()[1]
        async with running.HttpServer(Response(bytes(32 * 2**20)), listener).running(), asyncio.timeout(60):
            with await asyncio.to_thread(unread, port, "/"):
                while is_connected(port):
                    await asyncio.sleep(0.02)


@pytest.mark.heavy
def test_health_and_streams_answer_while_a_plain_tool_blocks_and_an_async_one_is_named(tmp_path):
    tools = '''
import time
from bdk import Context, tool

def hold(ctx, name):
    (ctx.host.project.root / f"{name}.began").touch()
    while not (ctx.host.project.root / f"{name}.go").exists():
        time.sleep(0.01)

@tool
def plain(ctx: Context) -> None:
    """Block a thread."""
    hold(ctx, "plain")

@tool
async def careless(ctx: Context) -> None:
    """Block the loop."""
    hold(ctx, "careless")
'''
    write_project(tmp_path, AGENT | {"bot/tools/kit.py": tools})
    with (
        ScriptedModel([call("plain"), "Meanwhile.", call("careless"), "Done."]).serve() as model,
        serve(tmp_path, env=model.env) as server,
        httpx.Client(base_url=server.url, timeout=30) as http,
    ):
        session_id = http.post("/v1/session", json={"message": "Go"}).json()["sessionId"]
        eventually((tmp_path / "plain.began").exists)
        assert http.get("/v1/health").is_success
        assert turn(http)[-2]["data"]["text"] == "Meanwhile."
        (tmp_path / "plain.go").touch()
        eventually(lambda: "The tool careless has held up the whole process" in server.stderr)
        (tmp_path / "careless.go").touch()
        assert '"text":"Done."' in http.get(f"/v1/session/{session_id}/stream?until=idle").text
        assert "The tool plain" not in server.stderr
