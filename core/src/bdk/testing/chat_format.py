"""The server's side of OpenAI's chat completions format."""

import json
from typing import Any, NoReturn

from bdk.models import AssistantMessage, Message, ModelRequest, ToolCall, ToolResult, UserMessage
from bdk.sessions import Image
from bdk.tools import Tool
from bdk.usage import Usage

Json = dict[str, Any]

_KNOWN = ("model", "messages", "tools", "tool_choice", "stream", "stream_options")


def read_request(body: Json) -> ModelRequest:
    instructions: list[str] = []
    messages: list[Message] = []
    tool_names: dict[str, str] = {}
    for message in body["messages"]:
        text = _text(message.get("content"))
        match message["role"]:
            case "system" | "developer":
                instructions.append(text)
            case "user":
                messages.append(UserMessage(text, _images(message["content"])))
            case "assistant":
                calls = [_call(each) for each in message.get("tool_calls") or ()]
                tool_names |= {each.call_id: each.tool_name for each in calls}
                messages.append(AssistantMessage(text, calls))
            case "tool":
                call_id = message["tool_call_id"]
                messages.append(ToolResult(call_id, tool_names.get(call_id, ""), text))
            case role:
                raise ValueError(f"unknown role {role}")
    return ModelRequest(
        instructions="\n\n".join(instructions),
        messages=messages,
        tools=[_tool(each["function"]) for each in body.get("tools") or ()],
        may_call_tools=body.get("tool_choice") != "none",
        options={key: value for key, value in body.items() if key not in _KNOWN},
    )


def write_call(call: ToolCall) -> Json:
    arguments = call.args if isinstance(call.args, str) else json.dumps(call.args)
    return {"id": call.call_id, "type": "function", "function": {"name": call.tool_name, "arguments": arguments}}


def write_usage(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.total_tokens - usage.output_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read_tokens},
    }


def _text(content: str | list[Json] | None) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or ())


def _images(content: str | list[Json]) -> list[Image]:
    urls = [] if isinstance(content, str) else [part["image_url"]["url"] for part in content if "image_url" in part]
    return [Image(*url.removeprefix("data:").split(";base64,")) for url in urls]


def _call(call: Json) -> ToolCall:
    function = call["function"]
    try:
        return ToolCall(call["id"], function["name"], json.loads(function["arguments"]))
    except ValueError:
        return ToolCall(call["id"], function["name"], function["arguments"])


def _tool(function: Json) -> Tool:
    description, parameters = function.get("description", ""), function.get("parameters", {})
    return Tool(name=function["name"], description=description, parameters=parameters, run=_run_elsewhere)


def _run_elsewhere(*_: object) -> NoReturn:
    raise RuntimeError("This tool lives in the process that sent the request.")
