from bdk.testing import run, write_project
from tests import manual
from tests.local.tiny import write_tiny_model

ADD = '''
from bdk import tool

@tool
def add(a: int, b: int) -> int:
    """Add."""
    return a + b
'''


def project(path):
    agent = manual.blocks("models.md", "python")[1]
    return write_project(path, {"bot/instructions.md": "Be brief.", "bot/agent.py": agent, "bot/tools/add.py": ADD})


def test_the_manuals_agent_runs_a_tool_on_a_model_in_a_folder(tmp_path):
    write_tiny_model(tmp_path / "models/mine")
    done = run("run", "--message", "Please call it", "--json", cwd=project(tmp_path))
    (turn,) = done.json["trajectory"]["turns"]
    assert [(call["toolName"], call["output"]) for call in turn["toolCalls"]] == [("add", 5)]
    assert turn["assistantText"] == "It is done."
    assert "Loading ./models/mine..." in done.stderr


def test_a_missing_folder_fails_with_its_path(tmp_path):
    done = run("run", "--message", "Hi", "--text", cwd=project(tmp_path))
    assert done.returncode == 1
    assert f"{tmp_path}/models/mine does not exist" in done.stdout + done.stderr
    assert "Traceback" not in done.stderr
