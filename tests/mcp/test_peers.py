"""The official conformance suite, and real servers. `.ci/peers/mcp.sh` installs them."""

import asyncio
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
from starlette.requests import Request
from starlette.responses import PlainTextResponse

from bdk.errors import ToolError, UnavailableError
from bdk.testing import ScriptedModel, call, run, serve
from bdk_mcp import Connection, OAuth
from bdk_mcp.connections.link import Link
from bdk_mcp.oauth.flow import authorize, save_grant
from tests.mcp.support import connection, listening, project

pytestmark = pytest.mark.heavy

PEERS = Path(__file__).parents[2] / ".peers" / "mcp"
NODE = shutil.which("node", path=os.pathsep.join([str(PEERS / "node/bin"), *os.get_exec_path()]))
PROGRAMS = PEERS / "node_modules" / ".bin"
MUST_REFUSE = "mismatch|retry-limit|iss-(supported-missing|unexpected|wrong-issuer|normalized)"

FIXTURE_TOOLS = '''
from bdk import tool

@tool
def test_simple_text() -> str:
    """Returns text."""
    return "This is a simple text response for testing."

@tool
def test_error_handling() -> str:
    """Fails."""
    raise RuntimeError("This tool intentionally returns an error for testing")
'''


def conformance(folder, *args):
    """The checks of each scenario that ran."""
    done = subprocess.run([NODE, PROGRAMS / "conformance", *args, "-o", folder], capture_output=True, text=True)
    found = {
        re.sub(r"-\d{4}-\d\d-\d\dT.*", "", str(file.relative_to(folder))): json.loads(file.read_text())
        for file in folder.rglob("checks.json")
    }
    assert found, done.stdout + done.stderr
    return found


def test_an_agent_calls_real_servers_of_both_eras(tmp_path):
    files = {
        "bot/mcp-connections/all.py": connection(
            f"command={NODE!r}, args=[{str(PROGRAMS / 'mcp-server-everything')!r}]"
        ),
        "bot/mcp-connections/time.py": connection(f"command={str(PEERS / 'time/bin/mcp-server-time')!r}"),
    }
    convert = call("time__convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo")
    model = ScriptedModel([[call("all__get-sum", a=2, b=40), call("all__get-tiny-image"), convert], "Done."])
    with model.serve() as served:
        done = run("run", "--message", "Go.", cwd=project(tmp_path, files), env=served.env)
    total, image, time = (each["output"] for each in done.json["trajectory"]["turns"][0]["toolCalls"])
    assert "42" in total
    assert "[image/png" in image
    assert [each.media_type for each in model.requests[-1].messages[-1].images] == ["image/png"]
    assert "T21:00:00+09:00" in time


async def drive(failures, scope, receive, send):
    """The client under test, which the suite starts through curl so that no scenario pays for starting Python."""
    if scope["type"] != "http":
        return None
    form = await Request(scope, receive).form()
    if not form["scenario"].startswith("auth/"):
        return await PlainTextResponse("Not an OAuth scenario.")(scope, receive, send)
    context = json.loads(form["context"] or "{}")
    known = {name: context[name] for name in ("client_id", "client_secret", "issuer") if name in context}
    oauth = OAuth(client_metadata_url="https://conformance-test.local/client-metadata.json", **known)
    link = Link("suite", Connection(url=form["url"], oauth=oauth), Path.cwd())
    visits = []

    async def visit(url):
        async with httpx.AsyncClient(follow_redirects=True, trust_env=False) as browser:
            await browser.get(url)

    status, said = 500, ""
    try:
        for _ in range(2):  # A user runs the command again when an error says so.
            _, grant = await authorize(link, lambda url: visits.append(asyncio.create_task(visit(url))))
            await save_grant(link, grant)
            try:
                await link.call((await link.tools())[0].name, {}, {})
            except (ToolError, UnavailableError) as error:
                said = str(error)
            else:
                status = 200
                break
    except Exception as error:
        said = repr(error)
    await link.aclose()
    if status != 200:
        failures[form["scenario"]] = said
    return await PlainTextResponse(said, status)(scope, receive, send)


def faults(checks):
    """Those that are about resources, prompts or a fixture tool that an agent cannot have do not count."""
    assert any(check["status"] == "SUCCESS" for check in checks)
    failed = [check for check in checks if check["status"] in ("FAILURE", "WARNING")]
    return [each for each in failed if not re.match("Not testable|resources/|prompts/", each.get("errorMessage", ""))]


@pytest.mark.parametrize(
    ("version", "suite", "count"), [("2025-03-26", "all", 2), ("2025-11-25", "auth", 14), ("2026-07-28", "all", 25)]
)
def test_the_oauth_client_conforms(tmp_path, monkeypatch, version, suite, count):
    monkeypatch.setenv("BDK_CONFIG_DIR", str(tmp_path / "config"))
    fields = {"url": "$1", "scenario": "$MCP_CONFORMANCE_SCENARIO", "context": "$MCP_CONFORMANCE_CONTEXT"}
    failures = {}

    async def app(scope, receive, send):
        await drive(failures, scope, receive, send)

    with listening(app) as url:
        script = tmp_path / "client.sh"
        script.write_text(f"exec curl -sf {url} " + " ".join(f'--form-string "{k}={v}"' for k, v in fields.items()))
        options = ["--command", f"sh {script}", "--suite", suite, "--spec-version", version, "--timeout", "90000"]
        found = conformance(tmp_path / "results", "client", *options)
    results = {name: faults(checks) for name, checks in found.items() if name.startswith("auth/")}
    assert {name: failed for name, failed in results.items() if failed} == {}
    assert len(results) == count
    # The suite also passes a client that gets its tokens and then cannot use them.
    assert {name: said for name, said in failures.items() if not re.search(MUST_REFUSE, name)} == {}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = project(tmp_path_factory.mktemp("agent"), {"bot/tools/fixtures.py": FIXTURE_TOOLS})
    with ScriptedModel().serve() as models, serve(folder, env=models.env) as server:
        yield server.url


@pytest.mark.parametrize("route", ["/v1/mcp", "/v1/mcp/tools"])
@pytest.mark.parametrize(
    ("version", "scenarios"),
    [
        ("2025-11-25", "server-initialize ping"),
        ("2026-07-28", "server-stateless caching http-header-validation server-sse-multiple-streams"),
    ],
)
def test_the_server_conforms(tmp_path, served, route, version, scenarios):
    names = [*scenarios.split(), "tools-list", "dns-rebinding-protection"]
    if route.endswith("tools"):
        names += ["tools-call-simple-text", "tools-call-error"]
    found = conformance(tmp_path, "server", "--url", served + route, "--suite", "all", "--spec-version", version)
    assert {name: faults(found[f"server-{name}"]) for name in names} == {name: [] for name in names}
