import pytest

from bdk.errors import UnsupportedError
from bdk.models import AssistantMessage, ModelRequest, ToolCall, ToolResult, UserMessage
from bdk.tools import Tool
from bdk_local.prompt import chat_messages

ADD = Tool(name="add", description="Add.", parameters={"type": "object"}, run=None)
HISTORY = [
    UserMessage("One"),
    UserMessage("Two"),
    AssistantMessage("Adding.", [ToolCall("1", "add", {"a": "é"}), ToolCall("2", "add", {})]),
    ToolResult("1", "add", "5"),
    ToolResult("2", "add", "a is missing", is_error=True),
]


def test_roles_alternate_and_calls_and_results_are_in_the_text():
    system, user, assistant, results = chat_messages(
        ModelRequest(instructions="Be brief.", messages=HISTORY, tools=[ADD])
    )
    assert system["content"].startswith("Be brief.")
    assert '{"name": "add", "description": "Add.", "parameters": {"type": "object"}}' in system["content"]
    assert user == {"role": "user", "content": "One\n\nTwo"}
    assert '{"name": "add", "arguments": {"a": "é"}}' in assistant["content"]
    assert results["role"] == "user"
    assert results["content"].startswith("Result of add: 5\n\nError from add: a is missing\n\n")


def test_withheld_tools_are_not_offered():
    chat = chat_messages(ModelRequest(instructions="Be brief.", messages=HISTORY, tools=[ADD], may_call_tools=False))
    assert chat[0]["content"] == "Be brief."
    assert "another tool" not in chat[-1]["content"]


def test_an_image_is_refused_not_dropped():
    with pytest.raises(UnsupportedError, match="cannot see images"):
        chat_messages(ModelRequest(instructions="", messages=[UserMessage("Look", images=[object()])]))
