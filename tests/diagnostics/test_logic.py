import json
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdk.errors import InvalidError, UsageError
from bdk.functions import as_tool
from bdk.testing import write_project
from bdk_diagnostics import discovery, operation
from bdk_diagnostics.bounds import bounded
from bdk_diagnostics.definition import Operation
from bdk_diagnostics.inside import console
from bdk_runtime.loading.loader import load_project

texts = st.builds(lambda text, times: text * times, st.text(max_size=5), st.integers(0, 400))
values = st.recursive(
    texts | st.integers(0, 9), lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=12
)


@given(values)
def test_an_answer_fits_and_is_whole_unless_it_says_so(value):
    result, truncated = bounded(value, 1000)
    assert len(msgspec.json.encode(result)) <= 1000
    assert truncated == (result != value)


@operation
def add_item(name: str, unit_count: int = 1, fresh: bool = False, tags: list[str] | None = None): ...


def parse(*tokens):
    found, rest = console.find([*tokens], {"add_item": Operation(as_tool(add_item), "operations")})
    return found.tool.parse(console.bind(found, rest))


def test_a_command_line_becomes_typed_arguments():
    parsed = parse("Add", "item", "--fresh", "007", "--unit-count", "-2", '--tags=["a"]')
    assert parsed == {"name": "007", "unit_count": -2, "fresh": True, "tags": ["a"]}
    assert parse("add-item", "--", "--odd") == {"name": "--odd"}


@pytest.mark.parametrize("rest", [["--size=1"], ["--name"], ["--fresh", "--fresh"], ["--tags", "["], [*"abcde"]])
def test_a_bad_command_line_is_a_usage_error(rest):
    with pytest.raises(UsageError):
        parse("add_item", *rest)


def test_a_reserved_name_is_an_error(tmp_path):
    code = "from bdk_diagnostics import operation\n@operation\ndef bdk_logs(): ..."
    project = load_project(write_project(tmp_path, {"bot/instructions.md": "Hi.", "bot/operations/a.py": code}))
    assert "'bdk_logs' cannot be" in project.errors[0].message


WORDS = [
    "add",
    "item",
    "--",
    "--name",
    "--fresh",
    "--tags",
    "--tags=[",
    "--unit-count=",
    "=",
    "-1",
    "[1]",
    "",
    "\ud800",
]


@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=4), max_size=6))
def test_any_command_line_is_arguments_or_a_clear_error(rest):
    with suppress(UsageError, InvalidError):
        assert isinstance(parse("add_item", *rest)["name"], str)


FIELDS = st.sampled_from(["schemaVersion", "runtimeId", "processId", "processStart", "features"])


@given(st.binary() | st.dictionaries(FIELDS, st.integers() | st.text(max_size=3)).map(json.dumps).map(str.encode))
def test_a_damaged_descriptor_is_never_ready(content):
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(content)
        assert discovery.read(Path(file.name)).info.status in ("Invalid", "Stale", "VersionMismatch")
