"""What a team that installed only some packs is told."""

import re
import subprocess
import sys

import pytest

from bdk.testing import write_project
from tests.manual import ROOT

CLIENT = ["client", "sessions"]
AUTHOR = [*CLIENT, "runtime", "projects"]
ONLY = """
import sys
from bdk import registry
from bdk.cli.main import main

kept = ["core", *sys.argv.pop(1).split()]
everything = registry.installed()
everything.__init__([pack for pack in everything.packs if pack.name in kept])
raise SystemExit(main())
"""


@pytest.fixture
def bdk(tmp_path):
    def run(packs, *args):
        command = [sys.executable, "-c", ONLY, " ".join(packs), *args]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


@pytest.mark.parametrize(
    ("packs", "args", "remedy"),
    [
        (CLIENT, ["login"], "pip install ./plugins/hosting ./plugins/runtime ./plugins/server"),
        (CLIENT, ["plugins", "install", "slack"], "pip install ./plugins/projects ./plugins/runtime"),
        (AUTHOR, ["serve"], "bdk plugins install server"),
        (AUTHOR, ["run", "--message", "Hello"], "bdk plugins install models"),
        (AUTHOR, ["init", "a", "--template", "code-wiki", "--no-install"], "bdk plugins install evals github scm"),
    ],
)
def test_the_command_that_installs_what_is_missing_is_given(bdk, packs, args, remedy, tmp_path):
    write_project(tmp_path, {"bot/instructions.md": "Help."})
    assert f"run {remedy}\n" in bdk(packs, *args).stderr


@pytest.mark.parametrize("pack", ["github", str(ROOT / "plugins/github")], ids=["name", "folder"])
def test_a_bundled_pack_brings_those_that_it_needs(bdk, pack):
    planned = bdk(AUTHOR, "plugins", "install", pack, "--dry-run", "--json").stdout
    assert sorted(re.findall(r"bdk-(\w+) @ file:", planned)) == ["github", "scm"]


def test_a_bundled_pack_of_another_version_is_refused(bdk):
    assert "Leave out ==9" in bdk(AUTHOR, "plugins", "install", "mcp==9", "--dry-run").stdout
