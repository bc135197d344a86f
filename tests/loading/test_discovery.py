import os
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdk.errors import InvalidError, NotFoundError, UsageError
from bdk.testing import write_project
from bdk_runtime.loading import dotenv
from bdk_runtime.loading.discovery import RESERVED_SLUGS, SLUG, choose_project, find_projects, slug_of
from bdk_runtime.loading.dotenv import has_env, load_env, project_env


def agents(root, *names):
    return write_project(root, {f"{name}/bot/instructions.md": "Hi." for name in names})


def test_a_folder_that_is_a_project(tmp_path):
    root = agents(tmp_path, "My Agent") / "My Agent"
    (found,) = find_projects(root)
    assert (found.slug, found.root, found.slugged) == ("My-Agent", root, False)
    assert found.state_dir(None) == root / ".bdk"
    assert found.state_dir(tmp_path / "state") == tmp_path / "state"


def test_child_projects_even_when_called_bot_or_agent(tmp_path):
    agents(tmp_path, "bot", "agent", ".hidden", "_draft", "too/deep")
    found = find_projects(tmp_path)
    assert [(each.slug, each.slugged) for each in found] == [("agent", True), ("bot", True)]
    assert found[0].state_dir(tmp_path / "state") == tmp_path / "state" / "agent"


def test_choosing_among_several(tmp_path):
    agents(tmp_path, "a", "b")
    assert choose_project(tmp_path, "b").root == tmp_path / "b"
    with pytest.raises(UsageError, match="--slug: a, b"):
        choose_project(tmp_path)
    with pytest.raises(NotFoundError, match="It holds: a, b"):
        choose_project(tmp_path, "c")


@pytest.mark.parametrize("name", ["docs", "two words"])
def test_a_child_needs_a_valid_slug(tmp_path, name):
    agents(tmp_path, name, "fine")
    with pytest.raises(InvalidError, match="Rename it"):
        find_projects(tmp_path)
    assert choose_project(tmp_path, "fine").slug == "fine"


def test_no_project(tmp_path):
    with pytest.raises(NotFoundError, match="bdk init"):
        find_projects(tmp_path)
    with pytest.raises(NotFoundError, match="not a folder"):
        find_projects(tmp_path / "absent")
    with pytest.raises(NotFoundError, match=f"--dir {tmp_path / 'a'}"):
        find_projects(agents(tmp_path, "a") / "a" / "bot")


@given(st.text())
def test_every_name_has_a_slug(name):
    slug = slug_of(name)
    assert SLUG.fullmatch(slug)
    assert slug not in RESERVED_SLUGS
    assert slug_of(slug) == slug


@pytest.fixture
def environ(monkeypatch):
    monkeypatch.setattr(dotenv, "os", SimpleNamespace(environ={"REAL": "real"}, fsdecode=os.fsdecode))
    return dotenv.os.environ


def test_env_files_in_order(tmp_path, environ):
    assert not has_env(tmp_path)
    shared = "\ufeffA=1\r\nexport B='two words' # note\r\n\r\nREAL=file\r\nC=shared\r\n"
    write_project(tmp_path, {".env": shared, ".env.local": "C=${A}-${REAL}-${NONE:-x}"})
    load_env(tmp_path)
    assert environ == {"REAL": "real", "A": "1", "B": "two words", "C": "1-real-x"}


def test_loading_env_again_applies_edits(tmp_path, environ):
    load_env(write_project(tmp_path, {".env": "A=1\nB=1"}))
    load_env(write_project(tmp_path, {".env": "A=2"}))
    assert environ == {"REAL": "real", "A": "2"}


def test_env_for_one_block(tmp_path, environ):
    with project_env(write_project(tmp_path, {".env": "A=1"})):
        assert environ["A"] == "1"
    assert environ == {"REAL": "real"}


@pytest.mark.parametrize("line", ["KEY hunter2", 'KEY="hunter2', "KEY: hunter2"])
def test_a_malformed_env_line_is_named_but_not_shown(tmp_path, environ, line):
    with pytest.raises(InvalidError, match=r"\.env:3 ") as raised:
        load_env(write_project(tmp_path, {".env": f"A=1\n\n{line}\n"}))
    assert "hunter2" not in str(raised.value)


@given(st.lists(st.sampled_from(["A", "=", "export ", *"'\"#\\ \n\r\0é", "${A}", "${", ":-", "}"])).map("".join))
def test_any_env_file_gives_variables_that_can_be_set_or_names_a_line(tmp_path_factory, text):
    root = tmp_path_factory.getbasetemp() / "any-env"
    root.mkdir(exist_ok=True)
    (root / ".env").write_bytes(text.encode())
    before = dict(os.environ)
    try:
        with project_env(root):
            outcome = "loaded"
    except InvalidError as error:
        outcome = error.message
    assert outcome == "loaded" or "is not NAME=value" in outcome
    assert dict(os.environ) == before
