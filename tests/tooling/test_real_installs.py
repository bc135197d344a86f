"""`plugins install` and `update` with the real installers, on a repository of four of bdk's distributions."""

import json
import os
import pty
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from bdk.testing import run, write_project
from tests.manual import ROOT, blocks
from tests.packaging.workspace import VERSION, activated, installed_versions, shell, write_decoy

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(600)]

COMMIT = "git add -A && git -c user.name=test -c user.email=test@example.com commit -qm change"


@pytest.fixture
def repository(tmp_path):
    copy = tmp_path / "source"
    for folder in ("core", "plugins/runtime", "plugins/projects", "plugins/client"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("hatch_build.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    shell(f"git init -q && {COMMIT}", cwd=copy, GIT_CONFIG_GLOBAL=os.devnull)
    return copy


def on_a_terminal(bdk, config):
    screen, terminal = pty.openpty()
    env = os.environ | {"CI": "", "NO_UPDATE_NOTIFIER": "", "BDK_CONFIG_DIR": str(config)}
    with os.fdopen(screen, "rb", buffering=0) as output, os.fdopen(terminal, "wb", buffering=0) as stderr:
        subprocess.run([bdk, "plugins"], env=env, stdout=subprocess.DEVNULL, stderr=stderr, check=True)
        stderr.write(b".")
        return output.read(4096).decode()


@pytest.mark.parametrize(
    ("method", "install", "prefix"),
    [
        ("uv-tool", "uv tool install git+{url}", "tools/bdk-kit"),
        ("pipx", "pipx install git+{url}", "pipx/venvs/bdk-kit"),
        (
            "pip",
            "uv venv env && uv pip install --no-sources --python env {url}/core "
            "{url}/plugins/runtime {url}/plugins/projects",
            "env",
        ),
    ],
    ids=["uv-tool", "pipx", "some-packs"],
)
def test_a_pack_is_added_survives_an_update_and_is_removed(method, install, prefix, repository, tmp_path):
    (tmp_path / "decoys").mkdir()
    for name in ("bdk", "bdk-kit", "bdk-core", "bdk-projects"):
        write_decoy(tmp_path / "decoys", name, "99.0")
    env = {"UV_FIND_LINKS": tmp_path / "decoys", "PIP_FIND_LINKS": tmp_path / "decoys"}
    env |= {"PIPX_BIN_DIR": tmp_path / "bin", "PIPX_MAN_DIR": tmp_path / "man"}
    places = {"UV_TOOL_DIR": tmp_path / "tools", "UV_TOOL_BIN_DIR": tmp_path / "bin", "PIPX_HOME": tmp_path / "pipx"}
    path = os.pathsep.join([str(tmp_path / prefix / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    shell(install.format(url=repository.as_uri()), cwd=tmp_path, PATH=path, **env, **places)

    def bdk(line, check=True):
        return shell(line, cwd=tmp_path, check=check, PATH=path, **env)

    assert bdk(blocks("writing-a-pack.md", "sh")[0]).stdout.endswith("Hello, World!\n")

    if method == "pip":
        assert bdk("bdk plugins install bdk-client").stdout == "Installed the pack client.\n"
    else:
        assert bdk("bdk update").stdout == "bdk is up to date.\n"
    plugin = repository / "plugins/projects/src/bdk_projects/plugin.py"
    plugin.write_text(plugin.read_text().replace("Create an agent project.", "Newer words."))
    shell(COMMIT, cwd=repository, GIT_CONFIG_GLOBAL=os.devnull)
    deadline = time.monotonic() + 120
    while method == "uv-tool" and "bdk update" not in on_a_terminal(tmp_path / "bin/bdk", tmp_path / "config"):
        assert time.monotonic() < deadline
    updated = json.loads(bdk("bdk update --json").stdout)
    assert (updated["updated"], updated["method"]) == (True, method)
    assert "Newer words." in bdk("bdk --help").stdout
    assert bdk("bdk acme Ada").stdout == "Hello, Ada!\n"

    bdk("bdk plugins uninstall acme")
    manifest = tmp_path / "bdk-acme/pyproject.toml"
    manifest.write_text(manifest.read_text().replace(f"=={VERSION}", ">=99"))
    assert bdk("bdk plugins install ./bdk-acme", check=False).returncode == 1
    assert set(installed_versions(tmp_path / prefix).values()) == {VERSION}
    records = [tmp_path / prefix / name for name in ("uv-receipt.toml", "pipx_metadata.json")]
    assert "acme" not in "".join(file.read_text() for file in records if file.exists())


def test_the_scaffold_builds_and_works_beside_the_core_alone(tmp_path):
    run("plugins", "new", "my-desk", cwd=tmp_path)
    shell("uv build --wheel bdk-my-desk -o dist && uv venv", cwd=tmp_path)
    [wheel] = tmp_path.glob("dist/*.whl")
    env = activated(tmp_path / ".venv")
    shell(f"uv pip install --no-sources '{ROOT / 'core'}' '{wheel}[test]'", cwd=tmp_path, **env)
    assert installed_versions(tmp_path / ".venv") == {"bdk-core": VERSION, "bdk-my-desk": "0.1.0"}
    assert shell("bdk my-desk Ada", cwd=tmp_path, **env).stdout == "Hello, Ada!\n"
    assert "4 passed" in shell("pytest -q", cwd=tmp_path / "bdk-my-desk", **env).stdout


def test_an_agent_can_depend_on_a_pack(tmp_path):
    manifest = '[project]\nname = "mine"\nversion = "1"\n' + blocks("writing-a-pack.md", "toml")[0]
    channel = "from bdk_acme.channel import AcmeChannel\n\nchannel = AcmeChannel()\n"
    write_project(tmp_path, {"pyproject.toml": manifest, "bot/instructions.md": "Hi.", "bot/channels/acme.py": channel})
    run("plugins", "new", "acme", cwd=tmp_path)
    shell(f"uv add --python '{sys.executable}' ./bdk-acme", cwd=tmp_path)
    done = run("info", "--json", cwd=tmp_path).json
    assert (done["diagnostics"], [each["name"] for each in done["channels"]]) == ([], ["acme"])
