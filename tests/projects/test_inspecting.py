import json
import subprocess
import sys

import pytest

from bdk.testing import run, write_project
from tests.loading.projects import tool_file, write

AGENT = """
    from bdk import Agent, Hosting
    print("noise")
    agent = Agent(model="openai/gpt-5", hosting=Hosting(egress_domains=["api.example.com"], secret_names=["KEY"]))
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    files = {
        "bot/agent.py": AGENT,
        "bot/tools/t.py": tool_file("lookup"),
        "bot/skills/style.md": "House \x1b[2Jstyle",
        "bot/subagents/digger/instructions.md": "Digs.",
        "bot/hooks/audit.py": "from bdk import on\n@on('turn.completed')\ndef audit(event, ctx): ...",
        "bot/skils/x.md": "",
    }
    return write(tmp_path_factory.mktemp("projects") / "helper", files)


@pytest.fixture(scope="module")
def several(tmp_path_factory):
    """Agents with a variable and a dependency of their own, and one that has neither."""
    root = tmp_path_factory.mktemp("several")
    reads = {"bot/instructions.md": None, "bot/instructions.py": "import os\ninstructions = os.environ['WORD']"}
    imports = {"bot/tools/t.py": tool_file("t", imports="import only_here")}
    write(root / "a", {**reads, ".env": "WORD=from-a"})
    write(root / "b", imports)
    write(root / "c", {**reads, **imports})
    write(root / "d", {".env": "not a setting"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / "b/.venv"], check=True)
    (next(root.glob("b/.venv/lib/*/site-packages")) / "only_here.py").touch()
    return root


def test_info_as_json(project):
    info = run("info", "--json", cwd=project).json
    assert (info["name"], info["model"]) == ("helper", "openai/gpt-5")
    assert [tool["name"] for tool in info["tools"]] == ["lookup", "load_skill"]
    assert info["tools"][0]["inputSchema"]["type"] == "object"
    assert info["hooks"][0]["details"] == {"events": ["turn.completed"]}


def test_info_as_text(project):
    text = run("info", "--dir", project).stdout
    for phrase in ("Model: openai/gpt-5", "lookup", "digger", "Channels: none", "api.example.com", "bot/skils"):
        assert phrase in text
    assert "\x1b" not in text
    assert "noise" not in text


def test_each_agent_is_loaded_with_what_is_its_own(several):
    done = run("info", "--json", "--dir", several)
    a, b, c, d = done.json["agents"]
    assert done.returncode == 0
    assert (a["slug"], a["instructions"]) == ("a", "from-a")
    assert (b["tools"][0]["name"], b["diagnostics"]) == ("t", [])
    assert [error["file"] for error in c["diagnostics"]] == ["bot/instructions.py", "bot/tools/t.py"]
    assert ".env:1" in d["diagnostics"][0]["message"]


def test_validate_fails_on_errors_only(project, several):
    warned = run("validate", "--dir", project)
    assert (warned.returncode, warned.stdout.splitlines()[0]) == (0, "helper: ok, 1 warning")
    failed = run("validate", "--dir", several)
    assert failed.returncode == 1
    assert failed.stdout.startswith("a: ok\nb: ok\nc: 2 errors\n  bot/instructions.py:2: error: ")


def test_manifest(project):
    indented, compact = run("manifest", cwd=project), run("manifest", "--json", cwd=project)
    assert compact.json == {
        "name": "helper",
        "model": "openai/gpt-5",
        "channels": [],
        "schedules": [],
        "hosting": {"egressDomains": ["api.example.com"], "secretNames": ["KEY"]},
    }
    assert compact.stdout.count("\n") == 1
    assert indented.stdout == json.dumps(compact.json, indent=2) + "\n"


def test_manifest_needs_one_valid_project(several):
    assert run("manifest", "--dir", several).returncode == 2
    invalid = run("manifest", "--dir", several, "--slug", "c")
    assert (invalid.returncode, invalid.stdout) == (1, "")
    assert "only_here" in invalid.stderr


def test_the_plain_case_imports_nothing_that_it_does_not_need(tmp_path):
    write(tmp_path, {"bot/tools/t.py": tool_file("t")})
    done = run("validate", cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "bdk.functions" in imported
    assert not imported & {"yaml", "dotenv", "docstring_parser", "pydantic", "tomllib", "httpx", "aiohttp"}


def test_a_heading_of_two_words_has_a_space(tmp_path):
    connection = "from bdk_mcp import Connection\nconnection = Connection(command='true')"
    write(tmp_path, {"bot/host-connections/ci.py": connection})
    assert "\nHost connections:\n" in run("info", cwd=tmp_path).stdout


def test_the_last_words_of_a_project_that_dies_show_no_part_of_a_secret(tmp_path):
    dying = "import os\nos.write(2, (os.environ['SOME_TOKEN'] + ' ' + 'x' * 280).encode())\nos._exit(3)"
    files = {"a/bot/instructions.md": "Hi.", "b/bot/instructions.md": "Hi.", "b/bot/tools/die.py": dying}
    write_project(tmp_path, files)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "b/.venv"], check=True)
    shown = run("info", "--json", cwd=tmp_path, env={"SOME_TOKEN": "Z" * 30}).stdout
    assert "exit status 3" in shown
    assert "ZZ" not in shown
