import asyncio
import json
import sys
import threading

import httpx
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client

import bdk_client
from bdk.testing import Gate, Reply, ScriptedModel, call, run, serve
from bdk_mcp.relay import Relay
from bdk_mcp.serving import ServedTool, ToolServer
from tests import manual
from tests.core.packs import install
from tests.mcp.support import connection, listening, obey, project, until, without_pack

TOKEN = "a-token-for-these-tests"
AUTH = {"Authorization": f"Bearer {TOKEN}"}
TOOLS = '''
import sys
from bdk import Context, tool
from bdk_mcp import connect

@tool(effect="read")
def add(a: int, b: int) -> dict:
    """Add two numbers."""
    return {"sum": a + b}

@tool(needs_approval=True)
def refund() -> str:
    return "refunded"

@tool
def imported() -> bool:
    return "mcp" in sys.modules

@tool
async def circle(ctx: Context):
    return await connect(ctx, "other").call("call_tool", {"toolName": "circle"})
'''


@pytest.fixture(scope="module")
def model():
    return ScriptedModel(obey)


@pytest.fixture(scope="module")
def front():
    """Stands where `--public-url` points, and notes what comes."""
    seen = []

    async def app(scope, receive, send):
        if scope["type"] == "http":
            seen.append(scope["path"])

    with listening(app) as url:
        yield url, seen


@pytest.fixture(scope="module")
def server(tmp_path_factory, model, front):
    root = tmp_path_factory.mktemp("agents")
    for slug, peer in (("desk", "maths"), ("maths", "desk")):
        project(root / slug, {"bot/tools/t.py": TOOLS, "bot/mcp-connections/other.py": connection(f"agent={peer!r}")})
    options = ("--mode", "multi", "--bearer-token", TOKEN, "--public-url", front[0])
    with model.serve() as models, serve(root, *options, env=models.env) as served:
        assert post(served, "/maths/v1/tools/imported", {})["result"] is False
        yield served


def post(server, path, body):
    return httpx.post(server.url + path, json=body, headers=AUTH, timeout=60).json()


@pytest.fixture
async def client(server):
    async with create_mcp_http_client(AUTH) as http:
        yield lambda path="/maths/v1/mcp": Client(streamable_http_client(server.url + path, http_client=http))


async def data(client, tool, **arguments):
    return (await client.call_tool(tool, arguments)).structured_content


@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
async def test_the_official_client_talks_through_the_installed_proxy(server, mode, version):
    printed = run("mcp", "install", "--url", f"{server.url}/maths", "--bearer-token", TOKEN, "--print")
    async with Client(StdioServerParameters(**printed.json["mcpServers"]["maths"]), mode=mode) as proxied:
        assert proxied.protocol_version == version
        assert [tool.name for tool in (await proxied.list_tools()).tools] == ["ask", "check", "call_tool"]
        first = await data(proxied, "ask", message="héllo")
        assert (first["status"], first["reply"]) == ("completed", "Heard héllo")
        again = await data(proxied, "ask", message="more", sessionId=first["sessionId"])
        assert again == first | {"reply": "Heard more"}
        assert (await data(proxied, "call_tool", toolName="add", input={"a": 1, "b": 2}))["result"] == {"sum": 3}
        with pytest.raises(MCPError, match="no tool 'né'"):
            await proxied.call_tool("né", {})


def test_the_proxy_answers_bad_lines_and_refusals_in_protocol(server):
    lines = '\ufeff{"jsonrpc":"2.0","id":"a","method":"tools/list"}\r\n\r\nnonsense\n[]'
    done = run("mcp", "--url", f"{server.url}/maths", input=lines)
    errors = [(each["id"], each["error"]["code"]) for each in map(json.loads, done.stdout.splitlines())]
    assert sorted(errors, key=str) == [("a", -32603), (None, -32600), (None, -32700)]
    assert "bearer token" in done.stdout
    assert done.returncode == 0


@pytest.mark.parametrize("path", ["/maths/v1/mcp", "/maths/v1/mcp/tools"])
def test_both_routes_need_authentication_and_take_only_post(server, path):
    assert httpx.post(server.url + path, json={}).status_code == 401
    assert httpx.get(server.url + path, headers=AUTH).status_code == 405


async def test_check_waits_for_a_long_turn(client, model):
    gate = Gate()
    model.add(Reply("At last.", gate=gate))
    async with client() as agent:
        started = await data(agent, "ask", message="slow", waitSeconds=0.05)
        session = started["sessionId"]
        assert started == await data(agent, "check", sessionId=session, waitSeconds=0)
        assert started["status"] == "running"
        gate.open()
        assert (await data(agent, "check", sessionId=session))["reply"] == "At last."
        assert (await data(agent, "check", sessionId=session, waitSeconds=0))["reply"] == "At last."
        assert (await agent.call_tool("check", {"sessionId": "ses_unknown"})).is_error
        assert (await agent.call_tool("ask", {"message": "x", "waitSeconds": -1})).is_error


async def test_nothing_bypasses_an_approval(server, client):
    async with client() as agent, client("/maths/v1/mcp/tools") as tools:
        for refused in (await agent.call_tool("call_tool", {"toolName": "refund"}), await tools.call_tool("refund")):
            assert refused.is_error
            assert "needs approval" in refused.content[0].text
        parked = await data(agent, "ask", message="refund {}")
        assert parked["status"] == "awaiting_approval"
        session = parked["sessionId"]
        post(server, f"/maths/v1/session/{session}/approvals/{parked['approvals'][0]['callId']}", {"approved": True})
        assert (await data(agent, "check", sessionId=session))["reply"] == "refunded"


async def test_the_tools_route_offers_the_tools_themselves(client):
    async with client("/maths/v1/mcp/tools") as tools:
        add = next(tool for tool in (await tools.list_tools()).tools if tool.name == "add")
        assert (add.description, add.annotations.read_only_hint) == ("Add two numbers.", True)
        assert await data(tools, "add", a=2, b=3) == {"sum": 5}
        assert (await tools.call_tool("add", {"a": "two"})).is_error


async def test_a_peer_answers_and_sees_only_its_own_sessions(server, client):
    async with client("/desk/v1/mcp") as desk, client() as maths:
        relayed = json.loads((await data(desk, "ask", message='other__ask {"message": "hi"}'))["reply"])
        assert relayed["reply"] == "Heard hi"
        private = (await data(maths, "ask", message="secret"))["sessionId"]
    for session, is_error in ((relayed["sessionId"], False), (private, True)):
        assert post(server, "/desk/v1/tools/other__check", {"input": {"sessionId": session}})["isError"] is is_error


def test_a_peer_on_the_same_machine_is_not_called_through_the_public_url(server, front):
    assert "Heard hi" in post(server, "/desk/v1/tools/other__ask", {"input": {"message": "hi"}})["result"]
    assert front[1] == []


async def test_the_reply_is_the_turns_answer_and_not_what_it_said_on_the_way(client, model):
    model.add(Reply("Let me add.", [call("add", a=1, b=1)]), "")
    async with client() as agent:
        assert (await data(agent, "ask", message="sum"))["reply"] == ""


async def test_requests_do_not_circle_between_peers(server, client):
    assert "in a circle" in post(server, "/desk/v1/tools/circle", {})["result"]
    message = "end"
    for _ in range(5):
        message = f"other__ask {json.dumps({'message': message})}"
    async with client() as agent:
        assert "in a circle" in (await data(agent, "ask", message=message))["reply"]


def test_an_unknown_peer_stops_the_server(tmp_path):
    project(tmp_path / "desk", {"bot/mcp-connections/other.py": connection('agent="nobody"')})
    with ScriptedModel().serve() as models:
        done = run("serve", "--dir", tmp_path, "--port", "0", env=models.env)
    assert done.returncode == 2
    assert "'nobody', which is not served here" in done.stderr


DEFAULT_SERVER = r"""
import contextlib
from bdk.plugin import SeamSpec, hookimpl

@hookimpl
def bdk_seams():
    return [SeamSpec("mcp.default-server", "sums_plugin:open_server")]

def open_server(values):
    names = {}
    exec(EXAMPLE, names)
    return contextlib.nullcontext(names["server"])
"""


async def test_a_bare_command_serves_what_a_pack_provides(tmp_path):
    example = manual.block("hooks.md", "python", "ToolServer")
    env = install(tmp_path, "sums", DEFAULT_SERVER.replace("EXAMPLE", repr(example)))
    code = without_pack("diagnostics")
    async with Client(StdioServerParameters(command=sys.executable, args=["-c", code, "mcp"], env=env)) as sums:
        assert await data(sums, "add", a=1, b=2) == {"sum": 3}
        assert "'b' is a required property" in (await sums.call_tool("add", {"a": 1})).content[0].text


async def test_the_proxy_cancels_a_request_by_closing_it():
    started, stopped = threading.Event(), threading.Event()

    async def hang(arguments, request):
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            stopped.set()

    async def lines():
        meta = {"protocolVersion": "2026-07-28", "clientCapabilities": {}}
        params = {"name": "hang", "_meta": {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}}
        yield json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode()
        await asyncio.to_thread(until, started.is_set)
        yield b'{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}'
        await asyncio.to_thread(until, stopped.is_set)
        yield b'{"jsonrpc":"2.0","id":2,"method":"ping"}'

    written = []
    with listening(ToolServer("slow", [ServedTool(name="hang", description="Hang.", run=hang)])) as url:
        async with bdk_client.Client(url) as agent:
            await Relay(agent, written.append).run(lines())
    assert [json.loads(line)["id"] for line in written] == [2]
