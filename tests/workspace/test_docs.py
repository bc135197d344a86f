import re
import shlex

import pytest

from bdk.testing import run, write_project
from tests import manual


@pytest.mark.parametrize("page", [pytest.param("workspace", marks=pytest.mark.heavy), "context"])
def test_the_examples_run_as_shown(page, tmp_path):
    files = manual.files(f"{page}.md")
    project = write_project(tmp_path / "agent", {"bot/instructions.md": "Help.", **files})
    commands = re.findall(r"^\$ bdk (.*) \| jq -r .result\n(.*)", manual.page(f"{page}.md"), re.MULTILINE)
    assert commands
    for command, shown in commands:
        done = run(*shlex.split(command), cwd=project)
        assert done.returncode == 0, done
        assert str(done.json["result"]).strip() == shown
