import os
from types import SimpleNamespace

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from bdk import ToolError
from bdk.errors import NotFoundError
from bdk.testing import run
from bdk_runtime.loading.files import SourceError
from bdk_runtime.loading.frontmatter import parse
from bdk_runtime.skills import skill_content
from tests.loading.projects import call, load, load_clean, write

PDF = "---\nname: pdf\ndescription: >\n  Use for\n  PDF files.\nmetadata:\n  version: 1\n---\n\nSee FORMS.md.\n"


@pytest.fixture
def project(tmp_path):
    files = {
        "bot/skills/pdf/SKILL.md": PDF,
        "bot/skills/pdf/forms.md": "Fill them.",
        "bot/skills/pdf/scripts/fill.py": "raise SystemExit",
        "bot/skills/pdf/.env": "KEY=secret",
        "bot/skills/style.md": "# House style\n\nNo jargon.",
        "bot/skills/README.md": "Not a skill.",
        "secret.txt": "secret",
    }
    project = load_clean(tmp_path, files)
    (tmp_path / "bot/skills/pdf/link.txt").symlink_to(tmp_path / "secret.txt")
    return project


def test_only_descriptions_are_in_the_prompt(project):
    assert project.instructions.startswith("Be brief.")
    assert project.instructions.endswith("- pdf: Use for PDF files.\n- style: House style")
    assert "jargon" not in project.instructions


async def test_the_model_loads_a_skill_and_its_files(project):
    loaded = await call(project, "load_skill", name="pdf")
    assert loaded.startswith("See FORMS.md.")
    assert loaded.endswith("- forms.md\n- scripts/fill.py")
    assert await call(project, "load_skill", name="pdf", file="./FORMS.md") == "Fill them."
    with pytest.raises(ToolError, match="pdf, style"):
        await call(project, "load_skill", name="docx")


@pytest.mark.parametrize("file", ["../../../secret.txt", "{root}/secret.txt", "link.txt", ".env", "scripts", "\0"])
async def test_nothing_else_can_be_read(project, file):
    with pytest.raises(ToolError, match="has no file"):
        await call(project, "load_skill", name="pdf", file=file.format(root=project.root))


async def test_an_agent_with_a_shell_gets_the_files_in_its_workspace(tmp_path):
    files = {
        "bot/agent.py": "from bdk import Agent\nagent = Agent(tools=['shell'])",
        "bot/skills/pdf/SKILL.md": PDF,
        "bot/skills/pdf/scripts/fill.sh": "echo filled",
        "workspace/own": "",
        "trapped/own": "",
    }
    tool = load_clean(tmp_path, files).tools["load_skill"]
    (tmp_path / "bot/skills/pdf/scripts/fill.sh").chmod(0o700)
    assert "under .skills/pdf/" in await tool.run({"name": "pdf"}, SimpleNamespace(workspace=tmp_path / "workspace"))
    copy = tmp_path / "workspace/.skills/pdf/scripts/fill.sh"
    assert (copy.read_text(), os.access(copy, os.X_OK)) == ("echo filled", True)

    (tmp_path / "trapped/.skills").symlink_to(tmp_path)
    with pytest.raises(ToolError, match="Outside the workspace"):
        await tool.run({"name": "pdf"}, SimpleNamespace(workspace=tmp_path / "trapped"))
    assert not (tmp_path / "pdf").exists()


def test_skill_content(project):
    content = skill_content(project, "pdf")
    assert (content.content, content.files) == (PDF, ["forms.md", "scripts/fill.py"])
    with pytest.raises(NotFoundError):
        skill_content(project, "docx")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff---\r\ndescription: 'Use when: asked'\r\n---\r\nBody",
        " \n\n--- \nDescription: Use when: asked  \n---  \n\nBody",
    ],
)
def test_front_matter_as_people_type_it(tmp_path, text):
    project = load_clean(tmp_path, {"bot/skills/s/skill.md": text})
    assert skill_content(project, "s").description == "Use when: asked"


def test_front_matter_copied_from_a_page_has_no_break_spaces():
    assert parse("---\nname:\xa0s\ndescription:\xa0Use\xa0it.\n---").fields == {"name": "s", "description": "Use it."}


@pytest.mark.parametrize("again", ["description", "Description"])
def test_a_field_that_is_set_twice_is_refused(tmp_path, again):
    (error,) = load(tmp_path, {"bot/skills/s.md": f"---\ndescription: One.\n{again}: Two.\n---\nGo."}).errors
    assert (error.line, error.message) == (3, "The front matter sets description twice.")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Use for posts in #ops or on PR #12.", "Use for posts in #ops or on PR #12."),
        ("Use for posts\n  in #ops.", "Use for posts in #ops."),
        ("*Always* use in #ops.", "*Always* use in #ops."),
        ("\n  Use in #ops.", "Use in #ops."),
        ("Use in #ops.\n\n  Or in\n  #dev.", "Use in #ops.\nOr in #dev."),
        ("Use in #ops.\n  # Shorten this.", "Use in #ops."),
        ("Use for posts. # Shorten this.", "Use for posts."),
        ("'Use in #ops.' #todo", "Use in #ops."),
    ],
)
def test_a_hash_before_a_word_does_not_cut_a_description(typed, meant):
    assert parse(f"---\ndescription: {typed}\nname: s #x\n---").fields == {"description": meant, "name": "s"}


def test_an_unquoted_cron_line():
    document = parse("---\nzone: UTC\ncron: */5 * * * * # often\n---\nGo.\n---\nOn.")
    assert (document.fields, document.body) == ({"zone": "UTC", "cron": "*/5 * * * *"}, "Go.\n---\nOn.")
    assert document.line_of("cron") == 3


@given(st.dictionaries(st.text("abc", min_size=1), st.text() | st.integers() | st.lists(st.text())), st.text())
def test_front_matter_round_trips(fields, body):
    document = parse(f"---\n{yaml.safe_dump(fields)}---\n{body}")
    assert (document.fields, document.body) == (fields, body.strip())


@given(st.text("a: -\n[{'\"*&!#1"))
def test_any_front_matter_is_read_or_refused_with_a_line(source):
    try:
        outcome = parse(f"---\n{source}\n---\nBody").body[-4:]
    except SourceError as error:
        outcome = "Body" if error.line else error
    assert outcome == "Body"


def test_reading_a_skill_leaves_the_project_as_it_was(tmp_path):
    write(tmp_path, {"bot/skills/s.md": "Do it."})
    assert run("skill", "s", "--text", cwd=tmp_path).stdout.strip() == "Do it."
    assert [entry.name for entry in tmp_path.iterdir()] == ["bot"]
