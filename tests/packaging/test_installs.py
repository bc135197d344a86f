"""One module, so that one test process builds the wheels for all of it."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from bdk.testing import ScriptedModel, call, serve, write_project
from tests.packaging.workspace import NAMES, PACKS, PROJECTS, ROOT, VERSION, activated, installed_versions, shell

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(600)]

MANUAL = (ROOT / "docs/install.md").read_text()
EVERYTHING = dict.fromkeys(["bdk-kit", *NAMES], VERSION)


def documented(installer):
    commands = re.findall(rf"^{installer} (?!\./core).*", MANUAL, re.MULTILINE)
    assert len(commands) == 3, "from a path, from git and from wheels"
    return commands


def run_a_turn(bdk, folder):
    project = shutil.copytree(ROOT / "examples/dates", folder / "agent", ignore=shutil.ignore_patterns(".*"))
    model = ScriptedModel([call("weekday", day="2000-01-01"), lambda request: f"A {request.messages[-1].text}."])
    with model.serve() as server:
        done = shell(f"{bdk} run --message When --json", cwd=project, HOME=folder, BDK_CONFIG_DIR=folder, **server.env)
    assert json.loads(done.stdout)["trajectory"]["finalText"] == "A Saturday."


@pytest.mark.parametrize("command", documented("uv tool install"))
def test_uv_tool_install(command, source, wheels, locked, locked_with_wheels, decoys, tmp_path):
    from_wheels = "dist" in command
    shell(
        command,
        cwd=wheels if from_wheels else source,
        REPOSITORY_URL=source.as_uri(),
        UV_CONSTRAINT=locked_with_wheels if from_wheels else locked,
        UV_FIND_LINKS=decoys,
        UV_TOOL_DIR=tmp_path / "tools",
        UV_TOOL_BIN_DIR=tmp_path / "bin",
    )
    assert installed_versions(tmp_path / "tools/bdk-kit") == EVERYTHING
    run_a_turn(tmp_path / "bin/bdk", tmp_path)


@pytest.mark.parametrize("command", documented("pip install"))
def test_pip_install(command, source, wheels, venv, among_decoys, tmp_path):
    shell(command, cwd=wheels if "dist" in command else source, REPOSITORY_URL=source.as_uri(), **among_decoys)
    assert installed_versions(venv) == EVERYTHING
    run_a_turn(venv / "bin/bdk", tmp_path)


def test_only_some_packs(source, venv, among_decoys, tmp_path):
    shell(re.search(r"^pip install \./core.*", MANUAL, re.MULTILINE)[0], cwd=source, **among_decoys)
    assert installed_versions(venv) == dict.fromkeys(["bdk-core", "bdk-client", "bdk-sessions"], VERSION)
    assert "bdk-server" in shell("bdk serve", cwd=tmp_path, check=False, HOME=tmp_path, **among_decoys).stderr


@pytest.mark.parametrize("install", ["pip install", "uv pip install --no-index"])
def test_a_missing_sibling_is_never_taken_from_a_stranger(install, wheels, venv, among_decoys):
    for wheel in ("kit", "runtime"):
        assert shell(f"{install} dist/bdk_{wheel}-*.whl", cwd=wheels, check=False, **among_decoys).returncode
        assert installed_versions(venv) == {}
    # The decoys were there to be taken.
    shell(f"{install} bdk-core", cwd=wheels, **among_decoys)
    assert installed_versions(venv) == {"bdk-core": "99.0"}


def test_the_release_wheels_hold_no_path(wheels):
    metadata = shell(f"{sys.executable} -m zipfile -e dist/bdk_kit-*.whl kit && cat kit/*/METADATA", cwd=wheels).stdout
    assert sorted(re.findall("^Requires-Dist: (.*)", metadata, re.MULTILINE)) == sorted(
        f"{n}=={VERSION}" for n in NAMES
    )


@pytest.fixture(scope="module")
def agent_elsewhere(tmp_path_factory):
    project = write_project(tmp_path_factory.mktemp("elsewhere"), {"bot/instructions.md": "Greet."})
    with ScriptedModel(lambda request: "Hello.").serve() as model, serve(project, env=model.env) as server:
        yield server.url


@pytest.mark.parametrize("pack", ["core", *PACKS])
def test_a_pack_works_with_only_what_it_declares(pack, shared_venv, locked_with_wheels, agent_elsewhere, tmp_path):
    env = activated(shared_venv) | {"PYTHONPYCACHEPREFIX": shared_venv.parent / "bytecode"}
    env |= {"PYTHONDONTWRITEBYTECODE": "", "BDK_CONFIG_DIR": tmp_path / "config"}
    shell(f"uv pip install --exact -c {locked_with_wheels} {PROJECTS[pack]['name']}", cwd=tmp_path, **env)
    work = f"python -P '{Path(__file__).with_name('alone.py')}' {pack} {agent_elsewhere}"
    loaded = shell(work, cwd=write_project(tmp_path / "agent", {}), HOME=tmp_path, **env).stdout.split()
    assert set(loaded) >= set(PROJECTS[pack].get("entry-points", {}).get("bdk", ()))
    assert shell("bdk --help", cwd=tmp_path, HOME=tmp_path, **env).stderr == ""


@pytest.mark.parametrize(("platform", "has_engine"), [("x86_64-apple-darwin", False), ("aarch64-apple-darwin", True)])
def test_the_engine_is_required_only_where_it_has_a_wheel(platform, has_engine, locked_with_wheels, tmp_path):
    resolve = f"echo bdk-local | uv pip compile - -c {locked_with_wheels} --python-platform {platform}"
    assert ("mistralrs==" in shell(resolve, cwd=tmp_path).stdout) == has_engine


def test_uvw_fetches_uv_on_a_machine_without_it(source, venv, tmp_path):
    shutil.copy(source / "uvw", tmp_path)
    for _ in range(2):
        done = shell("./uvw --version", cwd=tmp_path, PATH=venv / "bin")
        assert done.stdout.startswith("uv ")
    assert done.stderr == ""
