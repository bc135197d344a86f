"""A marked secret in every secret setting, quoted by every error that can quote one, must show nowhere."""

import json

import httpx
import pytest

from bdk.models import ModelError
from bdk.testing import ScriptedModel, call, run, serve, write_project
from tests.faults.planting import MARK, assert_clean, planted
from tests.server.support import eventually, turn

LEAK = f"""
import os

def everything():
    return repr([value for value in os.environ.values() if {MARK[:3]!r} + {MARK[3:]!r} in value])
"""
AGENT = {
    "bot/instructions.md": "Be brief.",
    "bot/agent.py": "from bdk import Agent, Hosting\nagent = Agent(hosting=Hosting(secret_names=['PLAIN_NAME']))\n",
    "bot/lib/leak.py": LEAK,
    "bot/tools/kit.py": '''
import logging
from bdk import ToolError, tool
from bot.lib.leak import everything

@tool(effect="read")
def crash() -> str:
    """Fail."""
    logging.getLogger("kit").warning("About to use %s", everything())
    raise RuntimeError(f"Refused: {everything()}")

@tool(effect="read")
def refuse() -> str:
    """Fail."""
    raise ToolError(f"Refused: {everything()} at /find?key=colour")
''',
    "bot/hooks/audit.py": """
from bdk import on
from bot.lib.leak import everything

@on("action.result")
def audit(event, ctx):
    raise RuntimeError(everything())
""",
    "evals/leak.eval.py": """
from bdk_evals import case

@case
async def tools(t):
    await t.send("tools")
    t.succeeded()

@case
async def provider(t):
    await t.send("provider")
    t.succeeded()
""",
}


@pytest.fixture(scope="module")
def secrets():
    return planted()


@pytest.fixture
def model(secrets):
    def respond(request):
        if request.messages[-1].text == "provider":
            return ModelError(f"Bad keys {secrets['OPENAI_API_KEY']}, {secrets['OPENROUTER_API_KEY']}")
        return [call("crash"), call("refuse")] if request.messages[-1].text == "tools" else "Done."

    with ScriptedModel(respond).serve() as server:
        yield server


def test_commands_show_and_store_none(tmp_path, model, secrets):
    write_project(tmp_path, AGENT)
    # Only its pack's declaration says that this one is a secret.
    options = {"cwd": tmp_path, "env": model.env | secrets | {"BDK_STORE": f"{MARK}-store"}}
    ran = run("run", "--message", "tools", "--message", "provider", "--verbose", **options)
    evaluated = run("eval", "--record", "--junit", "junit.xml", "--json", **options)
    assert_clean(tmp_path, ran, evaluated, model.bodies)
    assert all("Refused: ['[redacted]'" in text for text in (ran.stdout, ran.stderr, str(model.bodies)))
    assert "at /find?key=colour" in ran.stdout
    assert "Bad keys [key], [redacted]" in ran.stdout
    assert "Bad keys" in (tmp_path / "junit.xml").read_text()
    assert list(tmp_path.glob("evals/recordings/**/*.json"))
    assert list(tmp_path.glob(".bdk/traces/*"))


def test_a_project_that_fails_to_load_shows_none(tmp_path, model, secrets):
    broken = {"bot/tools/kit.py": "from bot.lib.leak import everything\nraise TypeError(everything(), 1, 2)\n"}
    write_project(tmp_path, AGENT | broken)
    secrets = {name: value for name, value in secrets.items() if name != "PLAIN_NAME"}
    validated = run("validate", "--output", "json", cwd=tmp_path, env=model.env | secrets)
    assert (validated.returncode, "[redacted]" in validated.stdout) == (1, True)
    assert_clean(tmp_path, validated)


def test_a_store_that_cannot_be_opened_shows_no_password(tmp_path, model, secrets):
    write_project(tmp_path, AGENT)
    refused = run("serve", "--port", "0", "--verbose", cwd=tmp_path, env=model.env | secrets)
    assert refused.returncode != 0
    assert_clean(tmp_path, refused)


def test_a_server_shows_and_stores_none(tmp_path, model, secrets):
    write_project(tmp_path, AGENT)
    env = model.env | secrets | {"BDK_STORE": None, "OTEL_TRACES_EXPORTER": "console"}
    headers = {"Authorization": f"Bearer {secrets['BDK_BEARER_TOKEN']}"}
    with (
        serve(tmp_path, "--verbose", env=env) as server,
        httpx.Client(base_url=server.url, headers=headers, timeout=60, follow_redirects=True) as http,
    ):
        turns = [turn(http, message=message) for message in ("tools", "provider")]
        called = http.post("/v1/tools/crash", json={}).json()
        eventually(lambda: "The hook audit failed" in server.stderr)
        session = f"/v1/session/{turns[0][0]['sessionId']}"
        paths = ["/v1/info", "/v1/health", "/v1/logs", "/v1/sessions", "/v1/agents", "/openapi.json", "/playground"]
        pages = [http.get(path).raise_for_status().text for path in (*paths, session, f"{session}/events")]
        server.process.terminate()
        server.process.wait(60)
        assert_clean(tmp_path, turns, called, *pages, server.stdout, server.stderr, model.bodies)
        assert "execute_tool crash" in server.stderr
    assert all("[redacted]" in json.dumps(each) for each in (*turns, called))
