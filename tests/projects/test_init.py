import ast
import os
import shutil
import tomllib
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdk.errors import BdkError, InvalidError, UsageError
from bdk.testing import run, write_project
from bdk_projects import environment, scaffold
from bdk_projects.interview import interview
from bdk_projects.template import Question, Template
from tests.loading.projects import tool_file

KEYS = "ok directory template created skipped installed installError cliOnPath cliLinkError next"


@pytest.fixture
def env(tmp_path):
    """No installer reaches an index, and a link to bdk would go into this test's own home."""
    (tmp_path / "home/.local/bin").mkdir(parents=True)
    return {
        "HOME": str(tmp_path / "home"),
        "PATH": str(tmp_path / "home/.local/bin"),
        "UV_OFFLINE": "1",
        "PIP_NO_INDEX": "1",
    }


def with_uv(env):
    uv = shutil.which("uv") or os.environ.get("UV")
    if not uv:
        pytest.skip("uv is not installed")
    Path(env["PATH"], "uv").symlink_to(uv)
    return env


def needing(root, requirement):
    pyproject = f'[project]\nname = "mine"\nversion = "1"\ndependencies = ["{requirement}"]'
    return write_project(root, {"pyproject.toml": pyproject, "bot/tools/t.py": tool_file("t", imports="import tiny")})


def wheel(folder):
    with zipfile.ZipFile(file := folder / "tiny-1-py3-none-any.whl", "w") as archive:
        archive.writestr("tiny.py", "")
        archive.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("tiny-1.dist-info/RECORD", "")
    return f"tiny @ {file.as_uri()}"


def test_without_a_folder_it_prints_the_guide(tmp_path):
    done = run("init", cwd=tmp_path)
    assert done.returncode == 0
    assert "bdk init my-agent" in done.stdout
    assert not list(tmp_path.iterdir())


def test_the_new_project_works(tmp_path, env):
    made = run("init", "My Agent", "--json", "--no-install", cwd=tmp_path, env=env).json
    root = tmp_path / "My Agent"
    assert list(made) == KEYS.split()
    assert (made["ok"], made["installed"], made["next"][0]) == (True, False, "cd 'My Agent'")
    assert sorted(made["created"]) == sorted(str(file.relative_to(root)) for file in root.rglob("*") if file.is_file())
    assert tomllib.loads((root / "pyproject.toml").read_text())["project"]["dependencies"] == ["tzdata"]
    assert made["cliOnPath"]
    assert (tmp_path / "home/.local/bin/bdk").is_file()
    assert run("validate", cwd=root).stdout == "My-Agent: ok\n"


def test_existing_files_are_kept(tmp_path, env):
    own = {"agent/instructions.py": "instructions = 'Mine.'", ".gitignore": "dist/"}
    root = write_project(tmp_path / "p", own)
    done = run("init", ".", "--json", "--no-install", cwd=root, env={**env, "PATH": "/nowhere"})
    assert done.json["skipped"] == [".gitignore", "agent/instructions.md"]
    assert "agent/tools/clock.py" in done.json["created"]
    assert {name: (root / name).read_text() for name in own} == own
    assert "Add .env" in done.stderr
    assert "PATH" in done.json["cliLinkError"]


@pytest.mark.parametrize(
    ("rules", "exposed"),
    [(".env\n", ".env.local"), ("# .env\n.envrc", ".env and .env.local"), ("\ufeff/.env*\r\n", None)],
)
def test_a_kept_gitignore_is_read_for_both_files_of_keys(tmp_path, rules, exposed):
    (tmp_path / ".gitignore").write_bytes(rules.encode())
    advice = scaffold.plan(tmp_path, {".gitignore": ""}).gitignore_advice()
    assert advice == (exposed and f"Your .gitignore was kept. Add {exposed} to it.")


def test_a_write_that_fails_leaves_no_file_for_the_next_attempt_to_keep(tmp_path):
    with pytest.raises(UnicodeError):
        scaffold.plan(tmp_path, {"a.md": "\ud800"}).write()
    assert not scaffold.plan(tmp_path, {"a.md": "Text."}).present


def test_a_template_over_another_agent_says_what_it_lacks(tmp_path, env):
    root = write_project(tmp_path / "p", {"bot/instructions.md": "Tell the time."})
    done = run("init", root, "--template", "demo", "--no-install", env=env)
    assert "only partly the template's: bot/instructions.md." in done.stderr


@pytest.mark.parametrize("installer", ["uv", pytest.param("pip", marks=pytest.mark.heavy)])
def test_dependencies_are_installed_and_reach_the_tools(tmp_path, env, installer):
    root = needing(tmp_path / "p", wheel(tmp_path))
    made = run("init", root, "--json", env=with_uv(env) if installer == "uv" else env).json
    assert (made["ok"], made["installed"], made["installError"]) == (True, True, None)
    assert run("validate", cwd=root).stdout == "p: ok\n"


def test_a_failed_install_keeps_the_files(tmp_path, env):
    root = needing(tmp_path / "p", f"tiny @ {tmp_path.as_uri()}/tiny-1-py3-none-any.whl")
    done = run("init", root, "--json", env=with_uv(env))
    assert (done.returncode, done.json["ok"], done.json["installed"]) == (1, False, False)
    assert "tiny" in done.json["installError"]
    assert (root / "bot/instructions.md").is_file()


@pytest.mark.parametrize("requirement", ["bdk", "BDK_GitHub>=0.1", "bdk-core==0.1.0"])
def test_no_index_is_asked_for_bdk_itself(tmp_path, requirement):
    with pytest.raises(BdkError, match="could be anyone's"):
        environment.dependencies(needing(tmp_path, requirement))


@pytest.mark.parametrize("requirement", ["bdk-acme", "bdk-core==0.1.0+src", "bdk-kit @ git+https://example.com/bdk"])
def test_a_bdk_that_no_stranger_can_supply_is_left_to_the_installer(tmp_path, requirement):
    assert environment.dependencies(needing(tmp_path, requirement)) == [requirement]


@pytest.mark.parametrize(
    ("flags", "status", "phrase"),
    [(["--template", "nope"], 2, "default"), (["--var", "a=1"], 2, "no question"), (["--dry-run"], 0, "clock.py")],
)
def test_nothing_is_written(tmp_path, env, flags, status, phrase):
    done = run("init", tmp_path / "p", *flags, env=env)
    assert done.returncode == status
    assert phrase in done.stdout + done.stderr
    assert not (tmp_path / "p").exists()
    assert not (tmp_path / "home/.local/bin/bdk").exists()


@pytest.mark.parametrize(("name", "phrase"), [("bot/agent.py", "is a file"), ("../out", "outside")])
def test_a_file_that_cannot_be_written(tmp_path, name, phrase):
    with pytest.raises(InvalidError, match=phrase):
        scaffold.plan(write_project(tmp_path, {"bot": ""}), {name: ""})


QUESTIONS = [
    Question("repo", "Which repository?", pattern=r"\w+/\w+"),
    Question("tone", "Tone?", "dry", ["dry", "warm"]),
]


async def test_answers_from_flags_and_defaults():
    assert await interview(QUESTIONS, ["repo=a/b"], None) == {"repo": "a/b", "tone": "dry"}


@pytest.mark.parametrize(
    ("given", "phrase"),
    [([], "--var repo="), (["repo"], "id=value"), (["repo=a"], "must match"), (["tone=loud"], "dry, warm")],
)
async def test_wrong_answers(given, phrase):
    with pytest.raises(UsageError, match=phrase):
        await interview(QUESTIONS, given, None)


async def test_the_interview_asks_again_after_a_wrong_answer():
    typed, warnings = iter(["nope", "a/b", "WARM"]), []

    async def ask(question, default):
        return next(typed)

    asker = SimpleNamespace(ask=ask, console=SimpleNamespace(warn=warnings.append))
    assert await interview(QUESTIONS, [], asker) == {"repo": "a/b", "tone": "warm"}
    assert len(warnings) == 1


@given(st.text().filter(str.isprintable))
def test_an_answer_stays_text(answer):
    template = Template({"a.py.tmpl": '"{{x}}{{other}}"', "a.toml": 'x = "{{x}}"', "a.md": "{{x}}"})
    files = scaffold.render(template, {"name": "n", "x": answer})
    assert ast.literal_eval(files["a.py"]) == answer + "{{other}}"
    assert tomllib.loads(files["a.toml"])["x"] == files["a.md"] == answer
