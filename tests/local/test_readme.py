"""The default model, with its real weights."""

import re
import shutil
import subprocess
from datetime import date
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.heavy
@pytest.mark.timeout(900)
def test_the_first_command_calls_a_tool_and_answers_rightly(tmp_path):
    command = re.search(r"^\./uvw run bdk run .*", (ROOT / "README.md").read_text(), re.MULTILINE)[0]
    start, end = map(date.fromisoformat, re.findall(r"\d{4}-\d\d-\d\d", command))
    # A copy of the example, so that the session is not kept in the checkout.
    shutil.copytree(ROOT / "examples/dates", tmp_path / "examples/dates", ignore=shutil.ignore_patterns(".*"))
    (tmp_path / "uvw").symlink_to(ROOT / "uvw")

    done = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)

    shown = done.stdout + done.stderr
    assert done.returncode == 0, shown
    assert "local/HuggingFaceTB/SmolLM2-1.7B-Instruct" in shown
    assert "days_between" in shown
    assert re.search(rf"\b{(end - start).days} days", done.stdout.replace(",", "")), shown
    assert "mistralrs" not in shown
