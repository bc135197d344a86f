"""Writes a request as plain chat messages.

The engine passes only roles and text to a model's chat template, and many templates ignore tools. So tools, calls and
results are all spelled out in the text, the same way for every model.
"""

import json
from itertools import groupby

from bdk.errors import UnsupportedError
from bdk.models import AssistantMessage, Message, ModelRequest, ToolResult

TOOL_GUIDE = """You have access to the following tools:
{tools}

To call a tool, reply with only a JSON object: {{"name": "tool_name", "arguments": {{"argument": "value"}}}}
If no tool is needed, reply in plain text."""

# Without a reminder, a small model repeats its call.
AFTER_RESULT = "Use this to answer me in plain text, or call another tool if you need more."
AFTER_LAST_RESULT = "Use this to answer me in plain text."


def chat_messages(request: ModelRequest) -> list[dict[str, str]]:
    """Neighbours of one role are joined, since some templates insist that roles alternate."""
    reminder = AFTER_RESULT if offers_tools(request) else AFTER_LAST_RESULT
    system = _paragraphs(request.instructions, _tool_guide(request) if offers_tools(request) else "")
    chat = [{"role": "system", "content": system}] if system else []
    for role, group in groupby(request.messages, _role):
        messages = list(group)
        ending = reminder if isinstance(messages[-1], ToolResult) else ""
        chat.append({"role": role, "content": _paragraphs(*map(_text, messages), ending)})
    return chat


def offers_tools(request: ModelRequest) -> bool:
    return bool(request.tools) and request.may_call_tools


def _tool_guide(request: ModelRequest) -> str:
    listed = [_json(name=tool.name, description=tool.description, parameters=tool.parameters) for tool in request.tools]
    return TOOL_GUIDE.format(tools="\n".join(listed))


def _role(message: Message) -> str:
    return "assistant" if isinstance(message, AssistantMessage) else "user"


def _text(message: Message) -> str:
    if isinstance(message, AssistantMessage):
        calls = [_json(name=call.tool_name, arguments=call.args) for call in message.calls]
        return _paragraphs(message.text, *calls)
    if isinstance(message, ToolResult):
        return f"{'Error from' if message.is_error else 'Result of'} {message.tool_name}: {message.text}"
    if message.images:
        raise UnsupportedError("The embedded model cannot see images. Set BDK_MODEL to a model that can.")
    return message.text


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _json(**fields: object) -> str:
    return json.dumps(fields, ensure_ascii=False)
