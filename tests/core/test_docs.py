import re
import shlex

import pytest

from bdk.cli.options import GLOBAL
from bdk.testing import write_project
from tests import manual
from tests.core.packs import install

EXAMPLES = manual.blocks("cli.md", "console") + manual.blocks("hooks.md", "console")


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.split()[2])
def test_cli_examples(bdk, tmp_path, example):
    site = write_project(tmp_path / "site", manual.files("hooks.md"))
    line, expected = example.split("\n", 1)
    done = bdk(*shlex.split(line)[2:], env=install(site, "greet"))
    assert re.fullmatch(re.escape(expected).replace(r"\.\.\.", ".+"), done.stdout)


def test_every_global_option_is_documented():
    page = manual.page("cli.md")
    assert [option.name for option in GLOBAL if f"`--{option.name}" not in page] == []


@pytest.mark.parametrize("code", manual.blocks("testing.md", "python"), ids=["turn", "gate"])
def test_testing_examples(tmp_path, code):
    names = {}
    exec(code, names)
    (test,) = [value for name, value in names.items() if name.startswith("test_")]
    test(tmp_path)
