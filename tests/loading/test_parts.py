import pytest

from bdk.observers import observed_types
from bdk.redaction import without_secrets
from bdk_runtime.loading.settings import BUILT_IN_TOOLS
from tests.loading.projects import call, load, load_clean, tool_file


@pytest.mark.parametrize(
    "files",
    [
        {"bot/instructions.md": "\ufeffOne.\r\n\r\nTwo.\r\n"},
        {"bot/INSTRUCTIONS.MD": "One.\n\nTwo.", "bot/tools/README.md": ""},
        {"bot/instructions/b.md": "Two.", "bot/instructions/A.md": "One.\n", "bot/instructions/_draft.md": "No."},
        {
            "bot/instructions.py": "from lib import A\ninstructions = f'{A}\\n\\nTwo.'",
            "bot/lib/__init__.py": "A='One.'",
        },
    ],
)
def test_the_forms_of_instructions(tmp_path, files):
    assert load_clean(tmp_path, {"bot/instructions.md": None, **files}).instructions == "One.\n\nTwo."


def test_the_name_comes_from_pyproject(tmp_path):
    assert load_clean(tmp_path, {"pyproject.toml": "[project]\nname = 'helper'"}).name == "helper"


async def test_the_ways_to_define_a_tool(tmp_path):
    made = """
        from bdk import tool
        from .z import shared
        from ._other import hidden as _hidden

        class Lazy:
            def __getattr__(self, name):
                raise RuntimeError("no key")

        client = Lazy()

        class Counter:
            @tool
            def count(self, by: int):
                "Counts."
                return by

        count = Counter().count

        def make(name):
            @tool(name=name)
            def made():
                "Made."
                return name
            return made

        MADE = [make("one"), make("two")]
    """
    others = {"bot/tools/z.py": tool_file("shared"), "bot/tools/_other.py": tool_file("hidden")}
    project = load_clean(tmp_path, {"bot/tools/a.py": made, **others})
    assert sorted(project.tools) == ["count", "one", "shared", "two"]
    assert project.tools["shared"].source == "bot/tools/z.py"
    assert (await call(project, "count", by=2), await call(project, "two")) == (2, "two")


def test_every_built_in_tool_loads(tmp_path):
    project = load_clean(tmp_path, {"bot/agent.py": f"from bdk import Agent\nagent = Agent(tools={[*BUILT_IN_TOOLS]})"})
    assert {"read", "grep", "shell"} < project.tools.keys()
    assert all(tool.description for tool in project.tools.values())


def test_hooks(tmp_path):
    source = """
        from bdk import on

        @on("turn.completed")
        @on("turn.failed")
        def audit(event, ctx): ...

        @on("step.*")
        async def steps(event, ctx): ...
    """
    hooks = load_clean(tmp_path, {"bot/hooks/audit.py": source}).values("hooks")
    assert observed_types(hooks["audit"]) == {"turn.completed", "turn.failed"}
    assert observed_types(hooks["audit.steps"]) == {"step.started", "step.completed", "step.abandoned"}


async def test_subagents(tmp_path):
    settings = "from bdk import *\nagent = Agent(description='Digs.', hosting=Hosting(secret_names=['KEY']))"
    files = {
        "bot/lib/n.py": "N = 'parent'",
        "bot/subagents/a/instructions.md": "# Finds facts\nAt length.",
        "bot/subagents/a/tools/t.py": tool_file("t", "N", "from lib.n import N"),
        "bot/subagents/b/instructions.md": "Dig.",
        "bot/subagents/b/agent.py": settings,
        "bot/subagents/b/lib/n.py": "N = 'own'",
        "bot/subagents/b/tools/t.py": tool_file("t", "N", "from lib.n import N"),
    }
    project = load_clean(tmp_path, files)
    a, b = project.values("subagents").values()
    assert (a.agent.description, b.agent.description) == ("Finds facts", "Digs.")
    assert (await call(a, "t"), await call(b, "t")) == ("parent", "own")
    assert project.tools == {}
    assert project.agent.hosting.secret_names == ("KEY",)


def test_a_loop_of_subagents_ends(tmp_path):
    (tmp_path / "bot/subagents").mkdir(parents=True)
    (tmp_path / "bot/subagents/again").symlink_to(tmp_path / "bot")
    (error,) = load(tmp_path, {}).errors
    assert "at most 3 deep" in error.message


def test_the_credential_of_a_subagents_connection_is_a_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("DIGGERS_WORD", "plum-tree-4417")
    files = {
        "bot/subagents/digger/instructions.md": "Digs.",
        "bot/subagents/digger/mcp-connections/jobs.py": "from bdk_mcp import Connection\n"
        "connection = Connection(url='https://jobs.example.com', headers={'Authorization': '${DIGGERS_WORD}'})",
    }
    load_clean(tmp_path, files)
    assert "plum" not in without_secrets("It refused plum-tree-4417.")
