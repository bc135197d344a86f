import re
import shlex
from pathlib import Path

import pytest

from bdk.cli.options import GLOBAL
from bdk.testing import write_project
from tests.core.packs import install

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("example", blocks("cli.md", "console"), ids=lambda example: example.split()[2])
def test_cli_examples(bdk, tmp_path, example):
    site = write_project(tmp_path / "site", {code.split()[1]: code for code in blocks("cli.md", "python")})
    line, expected = example.split("\n", 1)
    done = bdk(*shlex.split(line)[2:], env=install(site, "greet"))
    assert re.fullmatch(re.escape(expected).replace(r"\.\.\.", ".+"), done.stdout)


def test_every_global_option_is_documented():
    page = (DOCS / "cli.md").read_text()
    assert [option.name for option in GLOBAL if f"`--{option.name}" not in page] == []


@pytest.mark.parametrize("code", blocks("testing.md", "python"), ids=["turn", "gate"])
def test_testing_examples(tmp_path, code):
    names = {}
    exec(code, names)
    (test,) = [value for name, value in names.items() if name.startswith("test_")]
    test(tmp_path)
