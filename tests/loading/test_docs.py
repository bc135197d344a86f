"""Builds a project from each page's files, and runs the page's commands in it."""

import re
import shlex

import attrs
import pytest

from bdk import Agent
from bdk.testing import run, write_project
from bdk_runtime.loading.loader import load_project
from bdk_runtime.loading.settings import BUILT_IN_TOOLS
from tests import manual


@pytest.mark.parametrize(
    ("page", "phrases"),
    [
        ("project-layout", [": ok\n", "about The Corner Shop", "researcher", "SHOP_KEY"]),
        ("tools", ['"result": 100.0', '"total": 6', "Ask for the order's number.", "within 30 days"]),
        ("extensions", ["https://ci.example.com/acme/jobs/7"]),
    ],
)
def test_the_examples_run(tmp_path, page, phrases):
    files = manual.files(f"{page}.md")
    if "bot/instructions.py" not in files:
        assert load_project(write_project(tmp_path, {"bot/instructions.md": "Hi.", **files})).diagnostics == []
    write_project(tmp_path, files)
    # The tests of init run it with installers that reach no index.
    commands = re.findall(r"^bdk ((?!init).*)$", manual.page(f"{page}.md"), re.MULTILINE)
    results = [run(*shlex.split(command), cwd=tmp_path) for command in commands]
    assert [result for result in results if result.returncode] == []
    for phrase in phrases:
        assert phrase in "".join(result.stdout for result in results)


@pytest.mark.parametrize(("page", "names"), [("project-layout", attrs.fields_dict(Agent)), ("tools", BUILT_IN_TOOLS)])
def test_every_name_is_documented(page, names):
    text = manual.page(f"{page}.md")
    assert [name for name in names if f"`{name}`" not in text] == []
