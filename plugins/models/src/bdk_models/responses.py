"""OpenAI's Responses API, used without storage: every request carries the whole history."""

from collections.abc import Sequence
from typing import Any

import msgspec

from bdk.models import AssistantMessage, Deltas, Message, ModelError, ModelRequest, ToolCall, ToolResult, UserMessage
from bdk.sessions import Image
from bdk_models import wire
from bdk_models.failures import stream_error

FORMAT = "responses"


class ResponsesFormat:
    path = "/responses"
    headers = staticmethod(wire.bearer)

    def __init__(self, model: str) -> None:
        self._model = model

    def encode(self, request: ModelRequest) -> bytes:
        fixed = {
            "model": self._model,
            "instructions": request.instructions or None,
            "input": wire.encode_history(request.messages, FORMAT, _items),
            "tools": [
                {
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters,
                    # Strict mode, the default, would make every optional argument required.
                    "strict": False,
                }
                for tool in request.tools
            ]
            or None,
            "stream": True,
        }
        options = wire.tool_options(request, "none")
        # So that one agent works both here and at a base URL that speaks chat completions.
        for name in ("max_tokens", "max_completion_tokens"):
            if name in options:
                options["max_output_tokens"] = options.pop(name)
        if effort := options.pop("reasoning_effort", None):
            options["reasoning"] = {"effort": effort, **(options.get("reasoning") or {})}
        return wire.encode_body(fixed, {"store": False}, options)

    def reader(self, deltas: Deltas) -> "ResponsesReader":
        return ResponsesReader(deltas)


def _items(message: Message) -> list[dict[str, Any]]:
    if isinstance(message, ToolResult):
        output = _content(wire.result_text(message), message.images)
        return [{"type": "function_call_output", "call_id": message.call_id, "output": output}]
    if isinstance(message, UserMessage):
        return [{"role": "user", "content": _content(message.text, message.images)}]
    text = [{"type": "message", "role": "assistant", "content": message.text}] if message.text else []
    items = wire.replay(message, FORMAT, text, "function_call", _call_item)
    # The API refuses reasoning that led to nothing.
    while items and items[-1].get("type") == "reasoning":
        items.pop()
    return items


def _content(text: str, images: Sequence[Image]) -> str | list[dict[str, Any]]:
    if not images:
        return text
    parts = [{"type": "input_image", "image_url": wire.data_url(image), "detail": "auto"} for image in images]
    return [{"type": "input_text", "text": text}, *parts] if text else parts


def _call_item(call: ToolCall) -> dict[str, Any]:
    return {"call_id": call.call_id, "name": call.tool_name, "arguments": wire.arguments_text(call)}


class _Usage(msgspec.Struct):
    input_tokens: int = 0
    output_tokens: int = 0
    input_tokens_details: wire.InputDetails | None = None


class _Incomplete(msgspec.Struct):
    reason: str | None = None


class _Response(msgspec.Struct):
    usage: _Usage | None = None
    service_tier: str | None = None
    incomplete_details: _Incomplete | None = None
    error: Any = None


class _Event(msgspec.Struct):
    type: str = ""
    delta: Any = None
    output_index: int = 0
    summary_index: int = 0
    item: dict[str, Any] | None = None
    response: _Response | None = None


_decode = msgspec.json.Decoder(_Event).decode


class ResponsesReader(wire.Reader):
    def __init__(self, deltas: Deltas) -> None:
        super().__init__(deltas)
        self._items: list[dict[str, Any]] = []

    def _read(self, data: bytes) -> bool:
        event = _decode(data)
        match event.type:
            case "response.output_text.delta" | "response.refusal.delta":
                self._text.add_to_paragraph(event.output_index, msgspec.convert(event.delta or "", str))
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self._reasoning.add_to_paragraph(
                    (event.output_index, event.summary_index), msgspec.convert(event.delta or "", str)
                )
            case "response.output_item.done" if event.item:
                self._items.append(event.item)
            case "response.completed" | "response.incomplete" | "response.failed":
                self._end(event.type.removeprefix("response."), event.response or _Response())
            case "error" | "":
                raise stream_error(msgspec.json.decode(data))
            case "keepalive":
                return False
        return True

    def _end(self, status: str, response: _Response) -> None:
        self.ended = True
        if usage := response.usage:
            self.usage = wire.split_usage(usage.input_tokens, usage.output_tokens, usage.input_tokens_details)
        if response.service_tier:
            self.terms.context["service_tier"] = response.service_tier
        if response.error:
            raise stream_error(response.error)
        self.stop_reason = (response.incomplete_details and response.incomplete_details.reason) or status

    def _check_whole(self) -> None:
        match self.stop_reason:
            case "completed":
                return
            case None:
                raise wire.cut_off()
            case "max_output_tokens":
                raise ModelError(wire.OUTPUT_LIMIT)
            case "content_filter":
                raise ModelError(wire.FILTERED)
        raise wire.stopped_early(self.stop_reason)

    def _message(self) -> AssistantMessage:
        layout: list[dict[str, Any]] = []
        drafts, replayable = [], True
        for item in self._items:
            kind = item.get("type")
            if kind == "function_call":
                drafts.append((item.get("call_id"), item.get("name"), item.get("arguments") or ""))
                layout.append({name: item[name] for name in ("type", "id") if name in item})
            elif kind in ("message", "reasoning"):
                layout.append(item)
                # With nothing stored, an item's id means something only beside its encrypted reasoning.
                replayable &= kind == "message" or bool(item.get("encrypted_content"))
        needed = any(item["type"] == "reasoning" or item.get("phase") for item in layout)
        native = {FORMAT: layout} if needed and replayable else None
        return AssistantMessage(str(self._text), wire.collect_calls(drafts), str(self._reasoning), native)
