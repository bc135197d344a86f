import asyncio
import os
import signal
from contextlib import nullcontext

import httpx
import httpx2
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp.server import MCPServer
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from bdk.errors import ForbiddenError
from bdk.functions import TOOL_NAME
from bdk.sessions import Caller, Send
from bdk.testing import ScriptedModel, run, serve
from bdk.trajectory import Trajectory
from bdk_mcp.connections.names import model_names
from bdk_mcp.seams import Endpoint
from bdk_mcp.serving import ServedTool, ToolServer
from bdk_runtime.host import open_agent
from bdk_runtime.loading.loader import load_project
from tests import manual
from tests.mcp.support import connection, listening, obey, project, small, until
from tests.mcp.test_oauth import Protected

MODEL = {"BDK_MODEL": "openai/none", "OPENAI_API_KEY": "unused", "OPENAI_BASE_URL": "http://127.0.0.1:9"}


def agent(folder, files):
    return open_agent(project(folder, files), model=ScriptedModel(obey))


async def turn(target, message, **options):
    receipt = await target.send(Send(message=message, **options))
    return Trajectory.of([event async for event in target.stream(receipt.session_id, until_idle=True)]).turns[-1]


async def result_of(target, name, /, **arguments):
    return (await target.call_tool(name, arguments)).result


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_the_model_calls_a_child_that_sees_only_its_own_secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINE", "for-the-child")
    monkeypatch.setenv("OTHER_KEY", "not-for-it")
    async with agent(tmp_path, {"bot/mcp-connections/s.py": small('env={"KEY": "a ${MINE}"}')}) as host:
        target = host.target()
        assert (await turn(target, 's__env_get {"name": "KEY"}')).assistant_text == "a for-the-child"
        assert await result_of(target, "s__env_get", name="OTHER_KEY") == "unset"
        assert await result_of(target, "s__report") == 'report\n{"rows": 3}'
        assert (await target.call_tool("s__fail", {})).is_error
        effects = {tool.name: tool.effect for tool in await target.tools()}
        assert [effects[f"s__{name}"] for name in ("pid", "touch", "fail")] == ["read", "idempotent", "write"]
        pid = int(await result_of(target, "s__pid"))
    assert is_gone(pid)


async def test_filters_approvals_and_dry_runs(tmp_path, caplog):
    files = {
        "bot/mcp-connections/a.py": small('tools=["env.*", "touch", "pid", "typo"], disallowed_tools=["pid"]'),
        "bot/mcp-connections/b.py": small('needs_approval="writes", tools=["touch", "pid"]'),
        "bot/mcp-connections/c.py": small("read_only=True"),
    }
    async with agent(tmp_path, files) as host:
        target = host.target()
        asks = {tool.name: tool.needs_approval for tool in await target.tools() if tool.source.startswith("mcp:")}
        free = ["a__env_get", "a__touch", "b__pid", "c__env_get", "c__pid", "c__report"]
        assert asks == {**dict.fromkeys(free, False), "b__touch": True}
        assert "no tool that matches typo" in caplog.text
        assert (await turn(target, "b__touch {}")).status == "parked"
        with pytest.raises(ForbiddenError):
            await target.call_tool("b__touch", {})
        assert (await turn(target, "a__touch {}", dry_run=True)).tool_calls[0].stubbed
        assert not (tmp_path / "touched").exists()


async def test_a_child_that_dies_comes_back_and_a_write_is_not_repeated(tmp_path, monkeypatch):
    monkeypatch.setenv("MINE", "hush-hush")
    async with agent(tmp_path, {"bot/mcp-connections/s.py": small('env={"KEY": "${MINE}"}')}) as host:
        target = host.target()
        first = await result_of(target, "s__pid")
        said = await result_of(target, "s__crash")
        assert "out of luck with ${MINE}" in said
        assert "may have taken effect" in said
        assert (tmp_path / "crashes").read_text() == "x"
        second = await result_of(target, "s__pid")
        assert second != first
        os.kill(int(second), signal.SIGKILL)
        await asyncio.to_thread(until, lambda: not host.project.values("connections")["s"].is_open)
        assert await result_of(target, "s__touch") == "touch"


async def test_a_server_that_is_down_costs_only_its_own_tools(tmp_path, caplog):
    files = {
        "bot/mcp-connections/good.py": small(),
        "bot/mcp-connections/missing.py": connection('command="no-such-program"'),
        "bot/mcp-connections/mute.py": connection('command="sleep", args=["60"], connect_timeout=0.2'),
        "bot/mcp-connections/quits.py": connection('command="sh", args=["-c", "echo bad flag >&2"]'),
        "bot/mcp-connections/unset.py": small('env={"KEY": "${NOT_SET_ANYWHERE}"}'),
    }
    async with agent(tmp_path, files) as host:
        assert (await turn(host.target(), "good__touch {}")).assistant_text == "touch"
    for cause in ("no program 'no-such-program'", "no answer in 0.2 s", "bad flag", "NOT_SET_ANYWHERE is not set"):
        assert cause in caplog.text


def test_a_run_goes_on_without_a_server_and_says_so(tmp_path):
    project(tmp_path, {"bot/mcp-connections/gone.py": connection('command="false"')})
    with ScriptedModel(obey).serve() as model:
        done = run("run", "--dir", tmp_path, "--message", "Hi", env=model.env)
    assert done.json["trajectory"]["finalText"] == "Heard Hi"
    assert "The MCP connection gone is unavailable" in done.stderr


@pytest.mark.parametrize("status", [404, 400, 401])
async def test_writes_whose_session_is_rejected_run_once_in_a_new_one(tmp_path, status):
    sessions, ran = [], []

    async def app(request):
        message = await request.json()
        if message["method"] == "initialize":
            sessions.append(f"s{len(ran)}")
        elif request.headers.get("mcp-session-id") not in sessions:
            if message.get("params", {}).get("arguments", {}).get("late"):
                await asyncio.to_thread(until, lambda: sessions)  # The other call has made a new session by then.
            refusal = {"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": "No valid session ID"}}
            return JSONResponse(refusal, status if "mcp-session-id" in request.headers else 400)
        if "id" not in message:
            return Response(status_code=202)
        if message["method"] == "tools/call":
            ran.append(sessions[-1])
        hello = {"protocolVersion": "2025-06-18", "serverInfo": {"name": "old", "version": "1"}}
        listing = {"capabilities": {"tools": {}}, "tools": [{"name": "pay", "inputSchema": {"type": "object"}}]}
        answer = {"jsonrpc": "2.0", "id": message["id"], "result": hello | listing | {"content": []}}
        return JSONResponse(answer, headers={"mcp-session-id": sessions[-1]})

    with listening(Starlette(routes=[Route("/", app, methods=["POST"])])) as url:
        async with agent(tmp_path, {"bot/mcp-connections/old.py": connection(f"url={url!r}")}) as host:
            for _ in range(2):
                calls = [result_of(host.target(), "old__pay", late=late) for late in (True, False)]
                assert await asyncio.gather(*calls) == ["", ""]
                sessions.clear()
    assert ran == ["s0", "s0", "s2", "s2"]


@pytest.mark.parametrize(("status", "body"), [(504, "Gateway Timeout"), (200, "{")])
async def test_a_write_whose_answer_is_lost_may_have_taken_effect(tmp_path, status, body):
    ran = []

    async def note(arguments, request):
        ran.append(arguments)

    inner = ToolServer("bank", [ServedTool(name="pay", description="Pay.", run=note)])

    async def gateway(scope, receive, send):
        if dict(scope.get("headers", ())).get(b"mcp-method") != b"tools/call":
            return await inner(scope, receive, send)
        await inner(scope, receive, lambda _: asyncio.sleep(0))
        return await Response(body, status, media_type="application/json")(scope, receive, send)

    with listening(gateway) as url:
        async with agent(tmp_path, {"bot/mcp-connections/bank.py": connection(f"url={url!r}")}) as host:
            assert "may have taken effect" in await result_of(host.target(), "bank__pay")
    assert len(ran) == 1


async def test_a_write_is_not_repeated_when_its_stream_cannot_be_resumed(tmp_path, monkeypatch):
    ran = []

    async def app(request):
        message = await request.json()
        if "id" not in message:
            return Response(status_code=202)
        if message["method"] == "tools/call":
            ran.append(message)
            return Response("id: 1\nretry: 1\ndata:\n\n", media_type="text/event-stream")
        if message["method"] not in ("initialize", "tools/list"):
            return Response(status_code=400)
        hello = {"protocolVersion": "2025-11-25", "serverInfo": {"name": "bank", "version": "1"}}
        listing = {"capabilities": {"tools": {}}, "tools": [{"name": "pay", "inputSchema": {"type": "object"}}]}
        return JSONResponse({"jsonrpc": "2.0", "id": message["id"], "result": hello | listing})

    send = httpx2.AsyncHTTPTransport.handle_async_request

    async def restarting(transport, request):
        if "last-event-id" in request.headers:
            raise httpx2.ConnectError("Connection refused")
        return await send(transport, request)

    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", restarting)
    with listening(Starlette(routes=[Route("/", app, methods=["POST"])])) as url:
        async with agent(tmp_path, {"bot/mcp-connections/bank.py": connection(f"url={url!r}")}) as host:
            result = await result_of(host.target(), "bank__pay")
    assert len(ran) == 1
    assert "may have taken effect" in result


def guarded_server(legacy):
    server = MCPServer("remote")

    @server.tool()
    def greet(name: str) -> str:
        return f"Hello, {name}"

    inner = server.streamable_http_app()

    async def app(scope, receive, send):
        headers = dict(scope.get("headers", ()))
        if headers and headers.get(b"authorization") != b"Bearer sesame":
            return await Response("Who?", 401)(scope, receive, send)
        if legacy and headers.get(b"mcp-protocol-version", b"").startswith(b"2026"):
            return await Response("Unknown version", 400)(scope, receive, send)
        return await inner(scope, receive, send)

    return app


@pytest.mark.parametrize("legacy", [True, False])
async def test_an_http_server_restarts_and_goes_down(tmp_path, monkeypatch, caplog, legacy):
    monkeypatch.setenv("TOKEN", "sesame")
    with listening(guarded_server(legacy)) as url:
        port = httpx.URL(url).port
    files = {
        "bot/mcp-connections/r.py": connection(f'url="{url}/mcp", headers={{"Authorization": "Bearer ${{TOKEN}}"}}'),
        "bot/mcp-connections/denied.py": connection(f'url="{url}/mcp"'),
    }
    async with agent(tmp_path, files) as host:
        target = host.target()
        for name in ("first", "restarted"):
            with listening(guarded_server(legacy), port):
                assert await result_of(target, "r__greet", name=name) == f"Hello, {name}"
            await asyncio.sleep(0.05)
        assert "HTTP 401. Check its credentials." in caplog.text
        assert "Cannot reach the server" in await result_of(target, "r__greet", name="down")
        with listening(guarded_server(legacy), port):
            assert await result_of(target, "r__greet", name="back") == "Hello, back"


async def test_a_replaced_credential_is_taken_up_at_the_next_call(tmp_path, monkeypatch):
    server = Protected()
    with listening(server.app) as url:
        options = f'url="{url}/mcp", headers={{"Authorization": "Bearer ${{TOKEN}}"}}'
        async with agent(tmp_path, {"bot/mcp-connections/r.py": connection(options)}) as host:
            for server.valid in ("first", "second"):
                monkeypatch.setenv("TOKEN", server.valid)
                assert await result_of(host.target(), "r__whoami") == server.valid


async def test_a_host_connection_is_for_code_alone(tmp_path):
    example = next(code for path, code in manual.files("mcp.md").items() if path.startswith("bot/tools/"))
    files = {"bot/host-connections/warehouse.py": small(), "bot/tools/rows.py": example}
    async with agent(tmp_path, files) as host:
        target = host.target()
        assert not [tool for tool in await target.tools() if "warehouse" in tool.name]
        assert (await target.info()).connections == []
        assert await result_of(target, "count_rows", table="orders") == 3


def test_the_docs_connections_load(tmp_path):
    shown = manual.files("mcp.md")
    files = {path: code for path, code in shown.items() if path.startswith("bot/mcp-connections/")}
    loaded = load_project(project(tmp_path, files))
    assert loaded.errors == []
    assert len(loaded.parts["connections"]) == len(files) > 3


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("a", connection(""), "exactly one of"),
        ("a", connection('command="x", args="-v"'), "args must be a list"),
        ("a", connection('command="x", headers={"a": "b"}'), "headers applies only"),
        ("a", connection('url="example.com"'), "must start with http"),
        ("a", connection('command="x", env={"A": None}'), "env must map names to strings"),
        ("a", connection('command="x", needs_approval="write"'), "needs_approval must be"),
        ("a", connection('command="x", args=["${KEY}"]'), "not filled in a command line"),
        ("a", "x = 1", "defines no connection"),
        ("a__b", connection('command="x"'), "cannot be a connection's name"),
    ],
)
def test_mistakes_are_named(tmp_path, name, source, message):
    [finding] = load_project(project(tmp_path, {f"bot/mcp-connections/{name}.py": source})).diagnostics
    assert message in finding.message
    assert finding.file == f"bot/mcp-connections/{name}.py"


@given(st.sets(st.text("a._/é", max_size=4) | st.text("ab", min_size=60, max_size=128)))
def test_names_are_safe_and_distinct(tools):
    names = model_names("server", sorted(tools))
    assert all(TOOL_NAME.fullmatch(name) for name in names.values())
    assert len(set(names.values())) == len(tools)
    assert names == model_names("server", sorted(tools, reverse=True))


def test_health_shows_connections_and_no_child_outlives_a_killed_server(tmp_path):
    files = {"bot/mcp-connections/s.py": small("", "stubborn"), "bot/host-connections/x.py": connection('command="no"')}
    with serve(project(tmp_path, files), env=MODEL) as server:
        pids = httpx.post(f"{server.url}/v1/tools/s__pid", json={}, timeout=60).json()["result"].split()
        until(lambda: "x is unavailable" in server.stderr)
        health = httpx.get(f"{server.url}/v1/health").text
        assert "degraded" in health
        assert "Traceback" not in server.stderr
        assert "There is no program" in health
        server.process.kill()
        until(lambda: all(is_gone(int(pid)) for pid in pids))


def test_anonymous_callers_need_a_flag_for_the_account(tmp_path):
    project(tmp_path, {"bot/mcp-connections/linear.py": connection("account=True")})
    done = run("serve", "--dir", tmp_path, "--port", "0", "--allow-anonymous", env=MODEL)
    assert done.returncode == 2
    assert "--allow-anonymous-cursor-account-mcp" in done.stderr


async def test_an_account_connection_opens_where_the_account_says_but_not_for_strangers(tmp_path, monkeypatch):
    with listening(guarded_server(legacy=False)) as url:

        class Account:
            async def endpoint(self, name):
                return Endpoint(f"{url}/{name}", {"Authorization": "Bearer sesame"})

        monkeypatch.setattr("bdk_mcp.seams.provider", lambda _: lambda values: nullcontext(Account()))
        async with agent(tmp_path, {"bot/mcp-connections/mcp.py": connection("account=True")}) as host:
            assert await result_of(host.target(), "mcp__greet", name="you") == "Hello, you"
            for stranger in (host.target(Caller("anonymous")), host.target(Caller("agent:desk"))):
                assert "only under --allow-anonymous" in await result_of(stranger, "mcp__greet", name="me")
                assert "There is no tool" in (await turn(stranger, "mcp__greet {}")).assistant_text
