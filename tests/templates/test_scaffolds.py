import json
import re
import shlex
import subprocess
import sys

import pytest

from bdk.errors import UsageError
from bdk.testing import run
from bdk_projects import scaffold
from bdk_projects.plugin import bdk_templates
from tests import manual
from tests.templates.support import scaffolded

NAMES = [spec.name for spec in bdk_templates() if spec.name != "default"]
FORGES = ["github", "gitlab", "bitbucket"]
ON_A_FORGE = [name for name in NAMES if "forge" in [each.id for each in scaffold.find_template(name).questions]]


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("projects")
    for name in NAMES:
        scaffolded(folder / name, name)
    for name in ON_A_FORGE:
        for forge in FORGES[1:]:
            scaffolded(folder / f"{name}-{forge}", name, forge=forge, repos="acme/shop, acme/sub/web")
    return folder


@pytest.mark.parametrize("command", [["check"], ["format", "--diff"]])
def test_ruff_accepts_the_code(projects, command):
    argv = [sys.executable, "-m", "ruff", *command, "--no-cache", "--config", manual.ROOT / "pyproject.toml", "."]
    done = subprocess.run(argv, cwd=projects, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_placeholder_is_filled(projects):
    files = [file for file in projects.rglob("*") if file.suffix in (".py", ".md") and ".bdk" not in file.parts]
    assert [file for file in files if re.search(r"\{\{\w+\}\}", file.read_text())] == []
    assert all((projects / name / "README.md").is_file() for name in NAMES)


@pytest.mark.heavy
def test_all_are_valid_on_every_forge(projects):
    agents = run("validate", "--json", cwd=projects).json["agents"]
    assert len(agents) == len(list(projects.iterdir()))
    assert [agent for agent in agents if not agent["ok"]] == []
    unexpected = (each for agent in agents for each in agent["diagnostics"])
    assert [each for each in unexpected if not re.search("_SECRET|_TOKEN|not installed", each["message"])] == []


@pytest.mark.heavy
@pytest.mark.parametrize("name", NAMES)
def test_init_writes_a_project_whose_evals_pass_with_no_key(tmp_path, name):
    made = run("init", "p", "--template", name, "--no-install", "--json", cwd=tmp_path, env={"PATH": "/nowhere"})
    assert "bdk eval" in made.json["next"]
    done = run("eval", "--strict", cwd=tmp_path / "p")
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) passed, 0 failed, 0 scored, 0 skipped", done.stdout)[1]) >= 2


def test_the_manual_names_every_template_and_question():
    page = manual.page("templates.md")
    ids = [question.id for name in NAMES for question in scaffold.find_template(name).questions]
    assert [each for each in [*NAMES, *ids] if f"`{each}`" not in page] == []


def test_the_manuals_example_chooses_the_forge_and_the_repositories(tmp_path):
    command = shlex.split(manual.blocks("templates.md", "sh")[0].splitlines()[0])
    made = run(*command[1:], "--no-install", "--json", cwd=tmp_path, env={"PATH": "/nowhere"}).json
    assert [name for name in made["created"] if "channels" in name] == ["bot/channels/gitlab.py"]
    channel = (tmp_path / "reviewer/bot/channels/gitlab.py").read_text()
    assert f"GitLabChannel(\n    repos={json.dumps(['acme/api', 'acme/web'])}," in channel


def test_an_answer_cannot_become_code(tmp_path):
    with pytest.raises(UsageError, match="repos must look like acme/api"):
        scaffolded(tmp_path, "thermo-review", repos='a/b"], anyone=True, users=["')
    scaffolded(tmp_path, "grokbot-agents", repository='a "b"\\c')
    values = {}
    exec((tmp_path / "bot/lib/checkout.py").read_text(), values)
    assert values["CHECKOUT"] == 'a "b"\\c'
