"""A slip in an eval must never leave a gate green."""

import re

import pytest

from bdk.errors import InvalidError
from bdk.testing import ScriptedModel
from bdk_evals import includes
from bdk_evals.names import EVENT_FIELDS
from tests import manual
from tests.evals.support import evaluate, missed, project, respond

HELPER = {
    "bot/subagents/helper/instructions.md": "Help.",
    "bot/subagents/helper/tools/dig.py": "from bdk import tool\n@tool\ndef dig():\n    'Dig.'\n    raise OSError",
}
SLIPS = {
    't.not_called_tool("get_wether")': "Did you mean get_weather?",
    't.turns[0].not_called_tool("refnd").soft()': "Did you mean refund?",
    't.called_tool("get_wether", count=0)': "no tool 'get_wether'",
    't.called_tool("get_wether", count=lambda n: n < 2)': "no tool 'get_wether'",
    't.not_called_tool("get_weather", {"town": "Oslo"})': "argument 'town'. There are: city.",
    't.not_called_tool("get_weather", "refund")': "args is a dict",
    't.called_subagent("helpr", count=0)': "Did you mean helper?",
    't.not_event("turn.complete")': "Did you mean turn.completed?",
    't.not_event("action.result", {"is_error": False})': "Did you mean isError?",
    't.not_event("action.result", {"toolName": "get_wether"})': "Did you mean get_weather?",
    't.events_satisfy("none", lambda events: (False for _ in events))': "always true",
}
SOUND = """not_called_tool("refund", {"order": "A1"})
not_called_tool("dig")
not_called_tool("acp_execute")
called_subagent("helper", count=0)
not_event("action.result", {"stubbed": True})""".splitlines()


async def test_a_name_that_nothing_has_is_an_error(tmp_path):
    bodies = [*SLIPS, "; ".join(f"t.{line}" for line in SOUND)]
    source = "".join(
        f'@case\nasync def c{number}(t):\n    await t.send("Weather in Oslo")\n    {body}\n'
        for number, body in enumerate(bodies)
    )
    found = await evaluate(project(tmp_path, source, HELPER), ScriptedModel(respond))
    *slips, sound = (found[f"c{number}"] for number in range(len(bodies)))
    for result, (line, cause) in zip(slips, SLIPS.items(), strict=True):
        assert result.verdict == "failed", line
        assert cause in result.error, line
    assert (sound.verdict, sound.error, missed(sound)) == ("passed", None, [])


SCRIPTED = """
@case
async def too_early(t): t.not_called_tool("refund")
@case(script=[call("refnd", order="A1"), "No"])
async def mistyped_script(t):
    await t.send("Hi")
    t.not_called_tool("refund", status="completed")
@case(script=[call("made_up"), "Sorry"])
async def meant(t):
    await t.send("Hi")
    t.called_tool("made_up", status="failed")
@case(script=[call("get_weather", city="Oslo"), "Sorry"], stubs={"get_weather": TimeoutError})
async def raising_stub(t):
    await t.send("Hi")
    t.called_tool("get_weather", status="failed", output=includes("TimeoutError"))
@case(stubs={"*": "Done.", "close_ticket": "own"})
async def all_writers(t):
    t.script([call("open_ticket"), call("close_ticket", ticket="1"), call("get_weather", city="Oslo")])
    t.script(call("delegate", subagent="helper", task="Dig"), call("dig"), "Gold", "Done")
    await t.send("Hi")
    for name, output in dict(open_ticket="Done.", dig="Done.", close_ticket="own", get_weather="sunny in Oslo").items():
        t.called_tool(name, output=output)
"""


async def test_slips_in_scripts_and_stubs(tmp_path):
    found = await evaluate(project(tmp_path, SCRIPTED, HELPER))
    assert "await t.send" in found.pop("too_early").error
    assert "Did you mean refund?" in found.pop("mistyped_script").error
    assert [(each.verdict, each.error, missed(each)) for each in found.values()] == [("passed", None, [])] * 3


@pytest.mark.parametrize("line", ["t.used_no_tools", "t.reply == 'Hi'"])
async def test_a_line_that_checks_nothing_is_refused(tmp_path, line):
    with pytest.raises(InvalidError, match=r"a\.eval\.py:5.*checks nothing"):
        await evaluate(project(tmp_path, f"@case\nasync def x(t):\n    {line}"))


async def test_cases_in_a_misnamed_file_are_refused_unless_imported(tmp_path):
    files = {"evals/more_eval.py": "from bdk_evals import case\n@case\nasync def more(t): assert t"}
    source = "@case\nasync def x(t): assert t\n"
    with pytest.raises(InvalidError, match=r"more_eval\.py.*never run"):
        await evaluate(project(tmp_path, source, files))
    assert set(await evaluate(project(tmp_path, f"{source}from .more_eval import more", files))) == {"x", "more"}


@pytest.mark.parametrize(("value", "part"), [(["Oslo"], "OSLO"), ("Oslo", re.compile("OSLO"))])
def test_ignore_case_counts_for_lists_and_patterns(value, part):
    assert includes(part, ignore_case=True).measure(value)
    assert not includes(part).measure(value)


def test_the_known_fields_of_events_are_the_documented_ones():
    rows = re.findall(r"^\| (`.*?) \|(.*?)\|", (manual.DOCS / "events.md").read_text(), re.MULTILINE)
    documented = {
        kind: re.findall(r"`(\w+)[?:`]", data) for kinds, data in rows for kind in re.findall(r"[\w.]+", kinds)
    }
    assert documented.keys() == EVENT_FIELDS.keys()
    assert not [(kind, each) for kind in documented for each in documented[kind] if each not in EVENT_FIELDS[kind]]
