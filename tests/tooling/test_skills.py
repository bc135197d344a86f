import hashlib
import json
import os
import pty
import re
import subprocess
from pathlib import Path

import skills_ref

from bdk import registry
from bdk.interpreter import launch_for
from bdk.plugin import CommandSpec
from bdk.testing import run, write_project
from bdk_projects import skills
from tests.manual import files

NAMES = ["bdk-agents", "bdk-evals", "bdk-packs"]


def test_installing_gives_valid_skills_in_the_folders_in_use(tmp_path):
    (tmp_path / ".claude").mkdir()
    preview = run("install-skills", "--print", "--json", env={"HOME": str(tmp_path)}).json
    assert [each.name for each in tmp_path.rglob("*")] == [".claude"]
    done = run("install-skills", "--json", env={"HOME": str(tmp_path)}).json
    assert done == preview | {"dryRun": False}
    assert (done["firstInstall"], done["skills"], done["directory"]) == (True, NAMES, str(tmp_path / ".agents/skills"))
    installed = sorted(tmp_path.glob(".*/skills/bdk-*"))
    assert len(installed) == 6
    assert [skills_ref.validate(folder) for folder in installed] == [[]] * 6


def test_only_what_bdk_wrote_is_replaced_or_removed(tmp_path):
    theirs = {"bdk-evals/SKILL.md": "edited", "bdk-packs/SKILL.md": "foreign", "bdk-mine/SKILL.md": "old"}
    theirs |= {"gone/notes.md": "notes", "gone-edited/SKILL.md": "edited", "../outside/SKILL.md": "old"}
    recorded = ["bdk-agents", "bdk-evals", "gone", "gone-edited", "../outside"]
    record = json.dumps(dict.fromkeys(recorded, hashlib.sha256(b"old").hexdigest()))
    ours = {"bdk-agents/SKILL.md": "old", "gone/SKILL.md": "old", skills.RECORD: record}
    folder = write_project(tmp_path / ".agents/skills", theirs | ours)
    done = run("install-skills", "--dir", tmp_path, "--json").json
    assert (done["firstInstall"], done["skills"], done["removed"]) == (False, ["bdk-agents"], ["gone"])
    assert {name: (folder / name).read_text() for name in theirs} == theirs
    assert not (folder / "gone/SKILL.md").exists()
    assert (folder / "bdk-agents/SKILL.md").read_bytes() == skills.bundled()["bdk-agents"]
    assert run("install-skills", "--dir", tmp_path, "--json", "--force").json["skills"] == NAMES


def test_the_skills_teach_what_works(tmp_path):
    pages = list(Path(skills.__file__).parent.glob("*/SKILL.md"))
    examples = {name: text for page in pages for name, text in files(page).items() if "mcp-conn" not in name}
    write_project(tmp_path, {"bot/instructions.md": "Count.", **examples})
    assert run("eval", "words/wiring", "--json", cwd=tmp_path).json["passed"] == 1
    commands = {name.split()[0] for name in registry.installed().declared(CommandSpec)}
    assert {word for page in pages for word in re.findall(r"`bdk ([a-z-]+)", page.read_text())} <= commands


def test_init_offers_them_until_they_are_current(tmp_path):
    launch = launch_for(None, "init", str(tmp_path / "p"), "--no-install")
    env = launch.env | {"HOME": str(tmp_path), "PATH": "/nowhere"}
    asked = []
    for answers in (b"y\nn\n", b"n\nn\n"):
        keyboard, terminal = pty.openpty()
        with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(terminal, "rb") as stdin:
            keys.write(answers)
            done = subprocess.run(launch.argv, env=env, stdin=stdin, capture_output=True, text=True, check=True)
        asked.append("skills for coding agents" in done.stderr)
    assert asked == [True, False]
    assert (tmp_path / ".agents/skills/bdk-agents/SKILL.md").is_file()
