"""A third party's template on a real terminal, and the default one through a whole turn."""

import os
import pty
import shlex
import subprocess

from bdk.interpreter import launch_for
from bdk.testing import ScriptedModel, call, run, write_project

PACK = """
from bdk.plugin import TemplateSpec, hookimpl
from bdk_projects.template import Question, Template

GREETER = Template(
    {"bot/instructions.md": "{{name}} greets {{team}} in a {{tone}} way."},
    [Question("team", "Which team?"), Question("tone", "Which tone?", "dry", ["dry", "warm"])],
)

@hookimpl
def bdk_templates():
    return [TemplateSpec("greeter", "Greets.", "greeter:GREETER")]
"""


def test_the_interview_on_a_terminal(tmp_path):
    files = {
        "greeter.py": PACK,
        "greeter-1.dist-info/METADATA": "Name: greeter\nVersion: 1\n",
        "greeter-1.dist-info/entry_points.txt": "[bdk]\ngreeter = greeter\n",
    }
    launch = launch_for(None, "init", str(tmp_path / "p"), "--template", "greeter", "--no-install")
    env = {**launch.env, "PYTHONPATH": str(write_project(tmp_path / "site", files)), "PATH": "/nowhere"}
    keyboard, terminal = pty.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(terminal, "rb") as stdin:
        keys.write(b"Support\nloud\nWARM\nn\nn\n")
        done = subprocess.run(launch.argv, env=env, stdin=stdin, capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stderr
    assert "tone must be one of: dry, warm" in done.stderr
    assert (tmp_path / "p/bot/instructions.md").read_text() == "p greets Support in a warm way."


def test_the_suggested_command_runs_a_turn_with_the_default_tool(tmp_path):
    made = run("init", ".", "--json", "--no-install", cwd=tmp_path, env={"PATH": "/nowhere"}).json
    model = ScriptedModel(
        [call("current_time", timezone="Tokyo"), call("current_time", timezone="Asia/Tokyo"), "Late."]
    )
    with model.serve() as server:
        done = run(*shlex.split(made["next"][0])[1:], cwd=tmp_path, env={**server.env, "BDK_MODEL": "openai/scripted"})
    assert (done.returncode, "Late." in done.stdout) == (0, True), done
    assert "There is no time zone" in str(model.requests[1].messages[-1])
    assert "JST" in str(model.requests[2].messages[-1])
