import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdk_local.reply import ReplyReader

CALL = '{"name": "add", "arguments": {"a": 1}}'
ADD = ("add", {"a": 1})


def read(pieces):
    shown = []
    reader = ReplyReader(shown.append, expect_calls=True)
    for piece in pieces:
        reader.feed(piece)
    text, calls = reader.finish()
    assert text == "".join(shown)
    assert len({call.call_id for call in calls}) == len(calls)
    return text, [(call.tool_name, call.args) for call in calls]


@pytest.mark.parametrize("split", [list, lambda text: [text]], ids=["by letter", "whole"])
@pytest.mark.parametrize(
    ("written", "text", "calls"),
    [
        (CALL, "", [ADD]),
        (f"\n {CALL}\n{CALL}", "", [ADD, ADD]),
        (f"[{CALL}, {CALL}]", "", [ADD, ADD]),
        (f"<tool_call>\n{CALL}\n</tool_call>\n<tool_call>[{CALL}]</tool_call>", "", [ADD, ADD]),
        (f"```json\n{CALL}\n```", "", [ADD]),
        ('{\n  "name": "add",\n  "parameters": {"a": 1}\n}', "", [ADD]),
        (f"Let me see.\n\n{CALL}", "Let me see.\n", [ADD]),
        (f"{CALL}\nThe sum is 7.", "", [ADD]),
        ('{"name": "add", "arguments": {"a": }}', "", [("add", ' {"a": }}')]),
        ('{"name": "add", "arguments": {"a": "\\ud83d"}}', "", [("add", ' {"a": "\\ud83d"}}')]),
        ('{"name": "add", "arguments": 3}', "", [("add", "3")]),
    ],
)
def test_calls(split, written, text, calls):
    assert read(split(written)) == (text, calls)


@pytest.mark.parametrize(
    "written",
    [
        '{"name": "Ada", "born": 1815}',
        f"Write {CALL} to call it.",
        f"For example:\n```json\n{CALL}\n```\nThat adds.",
        "[a link](x)\n{\n}\n",
        "<tool_call>",
    ],
)
def test_text_that_resembles_a_call(written):
    assert read(written) == (written, [])


def test_prose_and_code_are_shown_before_the_end():
    shown = []
    ReplyReader(shown.append, expect_calls=True).feed("```python\nx = {\n[1")
    assert "".join(shown) == "```python\nx = {\n[1"


@given(st.lists(st.text('{["name:<`\n ')))
def test_text_is_never_lost(pieces):
    assert read(pieces) == ("".join(pieces), [])


@given(st.dictionaries(st.text(), st.text() | st.integers()), st.integers(1, 9))
def test_any_arguments_survive_any_split(args, step):
    written = json.dumps({"name": "f", "arguments": args}, ensure_ascii=False)
    assert read(written[at : at + step] for at in range(0, len(written), step)) == ("", [("f", args)])
