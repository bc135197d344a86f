import re
import shlex

import pytest

from bdk.testing import run, write_project


@pytest.mark.parametrize("page", [pytest.param("workspace", marks=pytest.mark.heavy), "context"])
def test_the_examples_run_as_shown(page, tmp_path, request):
    manual = (request.config.rootpath / f"docs/{page}.md").read_text()
    files = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", manual, re.DOTALL))
    project = write_project(tmp_path / "agent", {"bot/instructions.md": "Help.", **files})
    commands = re.findall(r"^\$ bdk (.*) \| jq -r .result\n(.*)", manual, re.MULTILINE)
    assert commands
    for command, shown in commands:
        done = run(*shlex.split(command), cwd=project)
        assert done.returncode == 0, done
        assert str(done.json["result"]).strip() == shown
