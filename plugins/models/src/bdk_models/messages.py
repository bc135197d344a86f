"""Anthropic's Messages API."""

import re
from itertools import groupby
from typing import Any

import msgspec

from bdk.models import (
    AssistantMessage,
    ContextOverflowError,
    Deltas,
    Message,
    ModelError,
    ModelRequest,
    ToolCall,
    ToolResult,
    UserMessage,
)
from bdk.sessions import Image
from bdk.usage import Usage
from bdk_models import wire
from bdk_models.failures import stream_error

FORMAT = "messages"
DEFAULT_MAX_TOKENS = 32_000


class MessagesFormat:
    path = "/v1/messages"

    def __init__(self, model: str) -> None:
        self._model = model

    def headers(self, key: str) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01", **({"x-api-key": key} if key else {})}

    def encode(self, request: ModelRequest) -> bytes:
        options = wire.tool_options(request, {"type": "none"})
        cache = options.setdefault("cache_control", {"type": "ephemeral"})
        # The top-level mark follows the conversation; this one lets a new session reuse the tools and instructions.
        system = {"type": "text", "text": request.instructions, **({"cache_control": cache} if cache else {})}
        fixed = {
            "model": self._model,
            "system": [system] if request.instructions.strip() else None,
            "messages": _turns(request),
            "tools": [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in request.tools
            ]
            or None,
            "stream": True,
        }
        return wire.encode_body(fixed, {"max_tokens": DEFAULT_MAX_TOKENS}, options)

    def reader(self, deltas: Deltas) -> "MessagesReader":
        return MessagesReader(deltas)


def _turns(request: ModelRequest) -> list[dict[str, Any]]:
    """Neighbours of one role make one turn, since all of a step's results must be in the next one."""
    turns: list[dict[str, Any]] = []
    for is_reply, messages in groupby(request.messages, lambda message: isinstance(message, AssistantMessage)):
        role = "assistant" if is_reply else "user"
        blocks = wire.encode_history(messages, FORMAT, _blocks)
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    return turns


def _blocks(message: Message) -> list[dict[str, Any]]:
    if isinstance(message, ToolResult):
        result = {"type": "tool_result", "tool_use_id": _safe_id(message.call_id), "is_error": message.is_error}
        said = message.text if message.text.strip() else "(empty)"
        images = [_image(image) for image in message.images]
        return [{**result, "content": [{"type": "text", "text": said}, *images] if images else said}]
    # The API refuses a blank text block.
    text = [{"type": "text", "text": message.text}] if message.text.strip() else []
    if isinstance(message, UserMessage):
        return [*map(_image, message.images), *text] or [{"type": "text", "text": "(empty)"}]
    return wire.replay(message, FORMAT, text, "tool_use", _call_block)


def _image(image: Image) -> dict[str, Any]:
    return {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.data}}


def _call_block(call: ToolCall) -> dict[str, Any]:
    return {"id": _safe_id(call.call_id), "name": call.tool_name, "input": wire.arguments_object(call)}


def _safe_id(call_id: str) -> str:
    """A session may have begun on a model whose ids this API refuses."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", call_id)


class _CacheCreation(msgspec.Struct):
    ephemeral_1h_input_tokens: int | None = None


class _Usage(msgspec.Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_creation: _CacheCreation | None = None
    speed: str | None = None


class _Start(msgspec.Struct):
    usage: _Usage | None = None


class _Delta(msgspec.Struct):
    text: str | None = None
    thinking: str | None = None
    partial_json: str | None = None
    signature: str | None = None
    stop_reason: str | None = None


class _Event(msgspec.Struct):
    type: str = ""
    index: int = 0
    message: _Start | None = None
    content_block: dict[str, Any] | None = None
    delta: _Delta | None = None
    usage: _Usage | None = None
    error: Any = None


_decode = msgspec.json.Decoder(_Event).decode


class MessagesReader(wire.Reader):
    def __init__(self, deltas: Deltas) -> None:
        super().__init__(deltas)
        self._blocks: dict[int, tuple[dict[str, Any], list[str]]] = {}

    def _read(self, data: bytes) -> bool:
        event = _decode(data)
        if event.error:
            raise stream_error(event.error)
        if usage := event.message.usage if event.message else event.usage:
            self._count(usage)
        if event.type == "content_block_delta" and event.delta:
            self._add(event.index, event.delta)
        elif event.type == "content_block_start" and (block := event.content_block):
            self._blocks[event.index] = (block, [])
            self._add(event.index, msgspec.convert(block, _Delta))
        elif event.type == "message_delta" and event.delta:
            self.stop_reason = event.delta.stop_reason or self.stop_reason
        elif event.type == "message_stop":
            self.ended = True
        return event.type != "ping"

    def _count(self, usage: _Usage) -> None:
        """Counts are running totals, and an event leaves out those that have not changed."""
        before = self.usage or Usage()
        self.usage = Usage(
            _latest(usage.input_tokens, before.input_tokens),
            _latest(usage.output_tokens, before.output_tokens),
            _latest(usage.cache_read_input_tokens, before.cache_read_tokens),
            _latest(usage.cache_creation_input_tokens, before.cache_write_tokens),
        )
        if usage.cache_creation:
            self.terms.hour_cache_tokens = usage.cache_creation.ephemeral_1h_input_tokens or 0
        if usage.speed:
            self.terms.context["speed"] = usage.speed

    def _add(self, index: int, delta: _Delta) -> None:
        if index not in self._blocks:
            raise ModelError("The reply adds to a block that it never began.", retryable=True)
        block, parts = self._blocks[index]
        if delta.text:
            self._text.parts.append(delta.text)
        elif delta.thinking:
            self._reasoning.parts.append(delta.thinking)
        if delta.signature:
            block["signature"] = delta.signature
        parts.append(delta.text or delta.thinking or delta.partial_json or "")

    def _check_whole(self) -> None:
        match self.stop_reason:
            case "end_turn" | "tool_use" | "stop_sequence":
                return
            case None:
                raise wire.cut_off()
            case "max_tokens":
                raise ModelError(wire.OUTPUT_LIMIT)
            case "refusal":
                raise ModelError(wire.FILTERED)
            case "model_context_window_exceeded":
                raise ContextOverflowError("The reply was cut off at the end of the model's context window.")
        raise wire.stopped_early(self.stop_reason)

    def _message(self) -> AssistantMessage:
        drafts, layout = [], []
        for block, parts in self._blocks.values():
            kind, content = block.get("type"), "".join(parts)
            if kind == "tool_use":
                arguments = content or msgspec.json.encode(block.get("input")).decode()
                drafts.append((block.get("id"), block.get("name"), arguments))
                layout.append({"type": kind})
            elif kind == "text" and content.strip():
                layout.append({"type": kind, "text": content})
            elif kind == "thinking" and block.get("signature"):
                layout.append({**block, "thinking": content})
            elif kind == "redacted_thinking":
                layout.append(block)
        thought = any(block["type"] in ("thinking", "redacted_thinking") for block in layout)
        native = {FORMAT: layout} if thought else None
        return AssistantMessage(str(self._text), wire.collect_calls(drafts), str(self._reasoning), native)


def _latest(count: int | None, before: int) -> int:
    return before if count is None else count
