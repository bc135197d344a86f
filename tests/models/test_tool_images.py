import json

from bdk.models import AssistantMessage, ModelRequest, ToolCall, ToolResult
from bdk.sessions import Image
from bdk_models.chat import ChatFormat
from bdk_models.messages import MessagesFormat
from bdk_models.responses import ResponsesFormat

URL = "data:image/png;base64,AAAA"


def sent(wire_format):
    messages = [
        AssistantMessage(calls=[ToolCall("a", "shoot", {}), ToolCall("b", "count", {})]),
        ToolResult("a", "shoot", "Taken", images=[Image("image/png", "AAAA")]),
        ToolResult("b", "count", "2"),
    ]
    return json.loads(wire_format.encode(ModelRequest(instructions="", messages=messages)))


def test_chat_completions_get_them_after_all_the_results():
    _, first, second, shown = sent(ChatFormat("m", "openai"))["messages"]
    assert [(each["role"], each["content"]) for each in (first, second)] == [("tool", "Taken"), ("tool", "2")]
    label, image = shown["content"]
    assert (shown["role"], image) == ("user", {"type": "image_url", "image_url": {"url": URL}})
    assert "shoot returned in the call a" in label["text"]


def test_messages_get_them_inside_the_result():
    first, second = sent(MessagesFormat("m"))["messages"][1]["content"]
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    assert (first["content"], second["content"]) == ([{"type": "text", "text": "Taken"}, image], "2")


def test_responses_get_them_inside_the_output():
    *_, first, second = sent(ResponsesFormat("m"))["input"]
    image = {"type": "input_image", "image_url": URL, "detail": "auto"}
    assert (first["output"], second["output"]) == ([{"type": "input_text", "text": "Taken"}, image], "2")
