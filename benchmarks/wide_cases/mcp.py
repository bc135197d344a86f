"""MCP and ACP in both directions, the bridge, and diagnostics."""

import asyncio
import json
import shlex
import subprocess
from contextlib import AsyncExitStack, ExitStack

import aiohttp
from harness import BDK, HERE, Bdk, bench, serving, spawn
from timing import case
from wide_cases.projects import many_tools

from bdk.testing import write_project
from tests.acp.support import SCRIPTED, project
from tests.hosting.plane import control_plane
from tests.mcp.support import listening, small
from tests.mcp.test_oauth import Protected, point_at

ACCEPT = {"Accept": "application/json, text/event-stream"}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "wide", "version": "1"}}


def rpc(method, number=1, /, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def lines(*messages):
    return "".join(json.dumps(message) + "\n" for message in messages).encode()


async def call(timer, server, label, path, tool, **arguments):
    body = rpc("tools/call", name=tool, arguments=arguments)
    for _ in range(3):
        with timer.timing(label):
            async with server.http.post(path, json=body, headers=ACCEPT) as response:
                answer = await response.read()
    result = json.loads(answer)["result"]
    assert not result["isError"], result
    return result


@case("tools of an MCP server, and KB in a result", 200, 2000)
async def with_a_connection(timer, count):
    with bench() as (work, env):
        agent = write_project(work / "agent", {"bot/mcp-connections/s.py": small("", f"tools={count}")})
        timer.command("call s__pid", "--dir", agent, env=env, runs=1)
        async with serving(Bdk(), work, env) as server:
            await timer.route(server.http, "GET /v1/tools")
            await timer.route(server.http, "POST /v1/mcp/tools", json=rpc("tools/list"), headers=ACCEPT)
            await timer.route(server.http, "POST /v1/tools/s__pid", json={})
            await call(timer, server, "a call over /v1/mcp/tools", "/v1/mcp/tools", "s__pid")
            await call(timer, server, "a large result", "/v1/mcp/tools", "s__env_get", name="HOME", rows=count * 20)
            for _ in range(2):
                with timer.timing("a turn with them"):
                    await server.turn()


@case("tools of an agent, requests, and entries in a client's file", 20, 200)
async def as_a_server(timer, count):
    with bench() as (work, env):
        many_tools(work / "agent", count)
        entries = {f"entry{number}": {"args": ["x" * 50] * 100} for number in range(count)}
        write_project(work, {".cursor/mcp.json": json.dumps({"mcpServers": entries}, indent=2)})
        async with serving(Bdk(), work, env) as server:
            await timer.route(server.http, "POST /v1/mcp", json=rpc("tools/list"), headers=ACCEPT)
            await call(timer, server, "call_tool", "/v1/mcp", "call_tool", toolName="get_weather", input={"city": "x"})
            await call(timer, server, "ask", "/v1/mcp", "ask", message="Hi")
            home = env | {"HOME": str(work)}
            timer.command("mcp install", "--url", server.url, env=home, remote=True)
            timer.command("mcp", "--url", server.url, input=lines(rpc("initialize", **HELLO)), env=home, remote=True)
            burst = lines(*(rpc("tools/list", number) for number in range(count)))
            timer.command("mcp --url", server.url, input=burst, env=home, runs=1)


@case("prompts in a session over ACP", 20, 200)
async def with_a_long_session(timer, count):
    with bench() as (work, env):
        env |= {"BDK_CONFIG_DIR": str(work / "config")}
        async with serving(Bdk(), work, env) as server:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "limit": 2**24}
            editor = await asyncio.create_subprocess_exec(BDK, "acp", "--url", server.url, env=env, **pipes)

            async def ask(method, **params):
                editor.stdin.write(lines(rpc(method, **params)))
                while "id" not in (answer := json.loads(await editor.stdout.readline())):
                    continue
                return answer["result"]

            place = {"cwd": str(work), "mcpServers": []}
            thread = await ask("session/new", **place)
            with timer.timing("the prompts"):
                for _ in range(count):
                    await ask("session/prompt", **thread, prompt=[{"type": "text", "text": "Hi"}])
            with timer.timing("loading the thread"):
                await ask("session/load", **thread, **place)
            await editor.communicate(b"")
            timer.command("acp", "--url", server.url, input=lines(rpc("initialize")), env=env)
            [session] = json.loads(await timer.route(server.http, "GET /v1/sessions"))["sessions"]
            await call(timer, server, "check", "/v1/mcp", "check", sessionId=session["sessionId"])


@case("turns of a coding agent", 2, 20)
async def with_a_coding_agent(timer, count):
    with bench() as (work, env):
        agent = project(work / "coder", tools=True, sandbox=False)
        messages = write_project(work, {"messages.json": json.dumps(["look"] * count)}) / "messages.json"
        timer.command("run --dir", agent, "--messages-file", messages, env=env, runs=1)


@case("MB through a bridge", 3, 30)
async def with_a_bridge(timer, count):
    with bench() as (work, env), control_plane(work, "--no-sandbox") as plane:
        user = plane.user("wide")
        env |= user.env
        async with AsyncExitStack() as stack:
            server = await stack.enter_async_context(serving(Bdk(), work, env))
            port = server.url.rpartition(":")[2]
            bridge = [BDK, "bridge", "--name=b", f"--allow-port={port}", f"--agent={shlex.join(SCRIPTED)}"]
            with timer.timing("bridge"):
                stack.enter_context(spawn(bridge, env=env, cwd=work, stdout=subprocess.PIPE)).stdout.readline()
            session = aiohttp.ClientSession(plane.url, headers=dict(user.http.headers), raise_for_status=True)
            http = await stack.enter_async_context(session)
            for label in ("GET /v1/bridges", "POST /v1/bridges/b/token", "GET /v1/bridges/b/agent/v1/info"):
                await timer.route(http, label)
            echo = {"input": {"city": "x" * count * 10**6}}
            await timer.route(http, "POST /v1/bridges/b/ports/{}/v1/tools/get_weather", port, json=echo)
            timer.command("bridges", env=env, remote=True)
            timer.command("run --bridge b", "--message", "look", "--no-events", env=env, cwd=work, runs=1)


@case("running servers", 20, 200)
async def with_hosts(timer, count):
    with bench() as (work, env):
        env |= {"XDG_RUNTIME_DIR": str(work)}
        async with serving(Bdk("--diagnostics"), work, env):
            # One server answers for all, so that the case measures the commands and not the machine's memory.
            [file] = (work / "bdk/hosts/runtimes").iterdir()
            own = json.loads(file.read_bytes())
            for number in range(count):
                for name, change in ((f"live-{number}", {}), (f"dead-{number}", {"processStart": "earlier"})):
                    file.with_name(f"{name}.json").write_text(json.dumps(own | {"runtimeId": name} | change))
            here = {"env": env, "cwd": work}
            for label in ("select live-0", "list", "refresh", "versions", "current"):
                timer.command(f"hosts {label}", runs=2, remote=True, **here)
            for label in ("status", "errors", "tools"):
                timer.command(f"host run {label}", runs=2, remote=True, **here)
            timer.command("mcp --toolset operations", input=lines(rpc("initialize", **HELLO)), runs=1, **here)
            timer.command("hosts clean", "--yes", runs=1, **here)
            timer.command("hosts kill", own["runtimeId"], "--yes", runs=1, **here)


@case("connections beside the one that is authorized", 5, 50)
async def with_oauth(timer, count):
    with bench() as (work, env), ExitStack() as stack:
        server = Protected()
        server.url = stack.enter_context(listening(server.app))
        point_at(work / "agent", f"{server.url}/mcp")
        write_project(work / "agent", {f"bot/mcp-connections/s{number}.py": small() for number in range(count)})
        env |= {"BDK_CONFIG_DIR": str(work / "config"), "BROWSER": str(HERE.parent / "tests/mcp/browser.sh")}
        timer.command("mcp oauth", "my-crm", "--dir", work / "agent", env=env, runs=1)
