import pytest

from bdk import registry
from bdk.errors import InvalidError
from bdk.info import Diagnostic
from bdk.plugin import CheckSpec, SlotSpec
from bdk_runtime.loading.loader import load_project, require_valid, run_checks
from tests.loading.projects import load, tool_file, write

TOOL = "bot/tools/t.py"


def agent(arguments):
    return {"bot/agent.py": f"from bdk import Agent\n\nagent = Agent({arguments})"}


def decorated(signature):
    return {TOOL: f'from bdk import tool\n\n@tool\ndef {signature}:\n    "Does it."'}


ERRORS = [
    ({TOOL: "x = 1\ndef broken(:"}, f"{TOOL}:2", "SyntaxError"),
    ({TOOL: "\nx = 1\nimport not_installed_here"}, f"{TOOL}:2", "uv add"),
    ({TOOL: "import bdk_absent"}, f"{TOOL}:1", "bdk-absent pack"),
    ({TOOL: "import _near", "bot/tools/_near.py": ""}, f"{TOOL}:1", "from ._near import"),
    ({TOOL: "import lib.nope", "bot/lib/x.py": ""}, f"{TOOL}:1", "No module named 'bot.lib.nope'"),
    ({TOOL: "import sys\nsys.exit(3)"}, f"{TOOL}:2", "exits"),
    ({TOOL: "import os\nos.environ['NOT_SET_HERE']"}, f"{TOOL}:2", "NOT_SET_HERE is not set"),
    ({TOOL: "import lib.x", "bot/tools/u.py": "import lib.x", "bot/lib/x.py": "1 / 0"}, "bot/lib/x.py:1", "Zero"),
    ({"bot/tools/a.py": tool_file("same"), TOOL: tool_file("same")}, f"{TOOL}:3", "bot/tools/a.py:3"),
    ({TOOL: tool_file("same") + tool_file("same")}, f"{TOOL}:9", f"{TOOL}:3"),
    ({**agent("tools=['read']"), TOOL: tool_file("read")}, f"{TOOL}:3", "bot/agent.py"),
    (decorated("delegate()"), f"{TOOL}:3", "reserved"),
    (decorated("t(*names)"), f"{TOOL}:3", "by name"),
    (decorated("t(a: 'Unknown')"), f"{TOOL}:3", "Unknown"),
    (decorated("t(a: memoryview | range)"), f"{TOOL}:3", "Use JSON types"),
    (decorated("météo()"), f"{TOOL}:3", "ASCII"),
    ({TOOL: "from bdk import tool\ntool(effect='safe')"}, f"{TOOL}:2", "effect must be"),
    (agent("model='opnai/gpt-5'"), "bot/agent.py:3", "Did you mean openai?"),
    (agent("model='gpt-5'"), "bot/agent.py:3", "provider/name"),
    (agent("tools=['grepp']"), "bot/agent.py:3", "Did you mean grep?"),
    (agent("tools='grep'"), "bot/agent.py:3", "write ['grep']"),
    (agent("max_steps='5'"), "bot/agent.py:3", "'max_steps' must be"),
    (agent("output=range"), "bot/agent.py:3", "output type"),
    ({"bot/agent.py": "bot = 1"}, "bot/agent.py", "agent = Agent("),
    ({"bot/instructions.md": None, TOOL: tool_file("t")}, "bot/instructions.md", "no instructions"),
    ({"bot/instructions.py": "instructions = 'x'"}, "bot/instructions.py", "Keep one"),
    ({"bot/instructions.md": None, "bot/instructions.py": "text = 'x'"}, "bot/instructions.py", "a string"),
    ({"bot/hooks/h.py": "from bdk import on\non('turn.done')"}, "bot/hooks/h.py:2", "turn.completed"),
    ({"bot/hooks/h.py": "from bdk import on\n@on('*')\ndef h(event): ..."}, "bot/hooks/h.py:2", "(event, ctx)"),
    ({"bot/subagents/s/tools/t.py": tool_file("t")}, "bot/subagents/s/instructions.md", "no instructions"),
    ({"bot/skills/s.md": "---\nname: s\ndescription: [a\n---\nx"}, "bot/skills/s.md:4", "YAML"),
    ({"bot/skills/s.md": "---\ndescription: a\nx"}, "bot/skills/s.md:1", "never ends"),
    ({"bot/skills/s.md": "A", "bot/skills/s/SKILL.md": "B"}, "bot/skills/s.md", "bot/skills/s/SKILL.md"),
    ({"pyproject.toml": "[project"}, "pyproject.toml", "TOML"),
    ({"bot/subagents/s/instructions.md": "Hi.", "bot/subagents/s/hooks/c.py": ""}, "bot/subagents/s/hooks", "main"),
]

WARNINGS = [
    ({"bot/tool/t.py": ""}, "bot/tool", "Did you mean tools/?"),
    ({"bot/Tools/t.py": ""}, "bot/Tools", "Did you mean tools/?"),
    ({"bot/agnet.py": ""}, "bot/agnet.py", "Did you mean agent.py?"),
    ({"bot/helpers.py": ""}, "bot/helpers.py", "lib/"),
    ({"tools/t.py": tool_file("t")}, "tools", "Move it into bot/"),
    ({"bot/tools/t.ts": ""}, "bot/tools/t.ts", "*.py"),
    ({TOOL: "def forgotten(): ..."}, TOOL, "@tool"),
    ({TOOL: "from bdk import tool\n@tool\ndef t(): ..."}, f"{TOOL}:2", "docstring"),
    ({"bot/instructions.md": " "}, "bot/instructions.md", "empty"),
    ({"agent/instructions.md": "Hi."}, "agent", "Keep one"),
    ({"bot/skills/s/notes.md": ""}, "bot/skills/s", "SKILL.md"),
    ({"bot/channels/slack/channel.py": ""}, "bot/channels/slack", "*.py"),
    ({"bot/reminders/r.md": ""}, "bot/reminders/r.md", "*.py"),
]


@pytest.mark.parametrize(
    ("severity", "files", "place", "phrase"),
    [*(("error", *case) for case in ERRORS), *(("warning", *case) for case in WARNINGS)],
)
def test_a_mistake_gives_one_diagnostic(tmp_path, severity, files, place, phrase):
    project = load(tmp_path, {**files, "bot/tools/zz.py": tool_file("fine")})
    (diagnostic,) = map(str, project.diagnostics)
    assert diagnostic.startswith(f"{place}: {severity}: ")
    assert phrase in diagnostic
    assert "_bdk_" not in diagnostic
    assert "fine" in project.tools


def test_files_that_cannot_be_read(tmp_path):
    write(tmp_path, {"bot/skills/big.md": "x" * 5_000_000})
    (tmp_path / "bot/instructions.md").write_bytes("One\ncafé".encode("cp1252"))
    (tmp_path / "bot/skills/gone.md").symlink_to("nowhere")
    with pytest.raises(InvalidError) as raised:
        require_valid(load_project(tmp_path))
    for phrase in ("bot/instructions.md:2: error: instructions.md is not UTF-8", "larger than 4 MiB", "read gone.md"):
        assert phrase in str(raised.value)


def load_notes(folder, builder):
    builder.add_part("notes", "first", builder.read_text(folder / "first.txt"), folder / "first.txt", size=1)


def find_fault(project):
    yield Diagnostic("warning", f"{project.name} has a fault.")


@pytest.fixture
def packs(monkeypatch):
    def install(*declarations):
        entry = registry.installed().packs[0].entry
        monkeypatch.setattr(registry, "installed", lambda: registry.Registry([registry.Pack(entry, declarations)]))

    return install


def test_a_slot_is_imported_only_for_its_folder(tmp_path, packs):
    packs(SlotSpec("notes", f"{__name__}:load_notes"), SlotSpec("other", "not_installed_here:load"))
    project = load(tmp_path, {"bot/notes/first.txt": "hello"})
    assert project.diagnostics == []
    assert project.values("notes") == {"first": "hello"}
    assert project.info().other_parts["notes"][0].details == {"size": 1}
    (error,) = load(tmp_path, {"bot/other/x": ""}).errors
    assert "Loading other/ failed" in error.message


def test_a_missing_pack_is_named(tmp_path, packs):
    packs()
    model, folder = load(tmp_path, {**agent("model='openai/gpt-5'"), "bot/mcp-connections/time.py": ""}).errors
    assert "bdk-models" in model.remedy
    assert "bdk-mcp" in folder.remedy


def test_a_broken_check_stops_no_other(tmp_path, packs):
    packs(CheckSpec("broken", "builtins:len"), CheckSpec("fault", f"{__name__}:find_fault"))
    project = load(tmp_path / "mine", {})
    run_checks(project)
    broken, found = project.diagnostics
    assert "The check 'broken' failed" in broken.message
    assert found.message == "mine has a fault."
