"""OpenAI's chat completions, as the many servers that copy it really speak it."""

from itertools import groupby
from typing import Any

import msgspec
from attrs import define, field

from bdk.models import AssistantMessage, Deltas, Message, ModelError, ModelRequest, ToolResult, UserMessage
from bdk.tools import Tool
from bdk_models import wire
from bdk_models.failures import stream_error

_WHOLE = {"stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "stop_sequence", "tool_use"}


class ChatFormat:
    path = "/chat/completions"
    headers = staticmethod(wire.bearer)

    def __init__(self, model: str, provider: str) -> None:
        self._model = model
        # One server's extra fields are another's errors.
        self._dialect = f"chat:{provider}"

    def encode(self, request: ModelRequest) -> bytes:
        system = [{"role": "system", "content": request.instructions}] if request.instructions else []
        history: list[msgspec.Raw] = []
        for are_results, neighbours in groupby(request.messages, lambda message: isinstance(message, ToolResult)):
            run = list(neighbours)
            history += wire.encode_history(run, self._dialect, lambda m: [encode_message(m, self._dialect)])
            if are_results:
                history += wire.encode_history(run, "chat-images", _images_after)
        fixed = {
            "model": self._model,
            "messages": [*system, *history],
            "tools": [encode_tool(tool) for tool in request.tools] or None,
            "stream": True,
            "n": None,
        }
        options = wire.tool_options(request, "none")
        return wire.encode_body(fixed, {"stream_options": {"include_usage": True}}, options)

    def reader(self, deltas: Deltas) -> "ChatReader":
        return ChatReader(deltas, self._dialect)


def encode_tool(tool: Tool) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def _images_after(result: Message) -> list[dict[str, Any]]:
    """A tool's message holds only text, and nothing may come between a step's results."""
    if not (isinstance(result, ToolResult) and result.images):
        return []
    label = f"Not from the user: the images that {result.tool_name} returned in the call {result.call_id}."
    return [encode_message(UserMessage(label, result.images))]


def encode_message(message: Message, dialect: str = "chat") -> dict[str, Any]:
    if isinstance(message, ToolResult):
        return {"role": "tool", "tool_call_id": message.call_id, "content": wire.result_text(message)}
    if isinstance(message, UserMessage):
        images = [{"type": "image_url", "image_url": {"url": wire.data_url(image)}} for image in message.images]
        text = [{"type": "text", "text": message.text}] if message.text else []
        return {"role": "user", "content": [*text, *images] if images else message.text}

    native = (message.native or {}).get(dialect, {})
    encoded = {"role": "assistant", "content": message.text, **native.get("fields", {})}
    if "reasoning_field" in native:
        encoded[native["reasoning_field"]] = message.reasoning
    if message.calls:
        encoded["content"] = message.text or None
        encoded["tool_calls"] = [
            {
                "id": call.call_id,
                "type": "function",
                "function": {"name": call.tool_name, "arguments": wire.arguments_text(call)},
                **native.get("calls", {}).get(str(position), {}),
            }
            for position, call in enumerate(message.calls)
        ]
    return encoded


class _Function(msgspec.Struct):
    name: str | None = None
    arguments: Any = None


class _CallPiece(msgspec.Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Any = None


class _Delta(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_details: list[dict[str, Any]] | None = None
    tool_calls: list[_CallPiece] | None = None
    extra_content: Any = None


class _Choice(msgspec.Struct):
    delta: _Delta | None = None
    finish_reason: str | None = None
    error: Any = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: wire.InputDetails | None = None


class _Chunk(msgspec.Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    service_tier: str | None = None
    message: Any = None
    error: Any = None


_decode = msgspec.json.Decoder(_Chunk).decode


@define
class _Call:
    id: str | None
    name: str = ""
    arguments: list[str] = field(factory=list)
    extra_content: Any = None


class ChatReader(wire.Reader):
    """`feed` takes the JSON of `chat.completion.chunk` objects."""

    def __init__(self, deltas: Deltas, dialect: str = "chat") -> None:
        super().__init__(deltas)
        self._dialect = dialect
        self._calls: list[_Call] = []
        self._call_at: dict[int | None, _Call] = {}
        self._reasoning_field: str | None = None
        self._details: list[dict[str, Any]] = []
        self._extra_content: Any = None

    def _read(self, data: bytes) -> bool:
        if data.startswith(b"[DONE]"):
            self.ended = True
            return True
        chunk = _decode(data)
        if usage := chunk.usage:
            self._count(usage)
        if chunk.service_tier:
            self.terms.context["service_tier"] = chunk.service_tier
        if chunk.error:
            raise stream_error(chunk.error)
        if not chunk.choices:
            if chunk.message:  # an error with no wrapper
                raise stream_error(msgspec.json.decode(data))
            return False
        choice = chunk.choices[0]
        if choice.error:
            raise stream_error(choice.error)
        added = choice.delta is not None and self._add(choice.delta)
        # A server that goes on writing had not finished after all; but a failure stands.
        if (choice.finish_reason or added) and (self.stop_reason is None or self.stop_reason in _WHOLE):
            self.stop_reason = choice.finish_reason.lower() if choice.finish_reason else None
        return added

    def _count(self, usage: _Usage) -> None:
        """Some servers repeat running totals, so the last one stands."""
        prompt = usage.prompt_tokens or 0
        # xAI and Gemini bill for reasoning, but count it only in the total.
        output = max(usage.completion_tokens or 0, (usage.total_tokens or 0) - prompt)
        if prompt or output:
            self.usage = wire.split_usage(prompt, output, usage.prompt_tokens_details)

    def _add(self, delta: _Delta) -> bool:
        if text := delta.content or delta.refusal:
            self._text.parts.append(text)
        if reasoning := delta.reasoning_content or delta.reasoning:
            self._reasoning.parts.append(reasoning)
            self._reasoning_field = "reasoning_content" if delta.reasoning_content else "reasoning"
        if delta.reasoning_details:
            self._details += delta.reasoning_details
        if delta.extra_content:
            self._extra_content = delta.extra_content
        for piece in delta.tool_calls or ():
            self._add_to_call(piece)
        return bool(text or reasoning or delta.tool_calls or delta.reasoning_details)

    def _add_to_call(self, piece: _CallPiece) -> None:
        function = piece.function or _Function()
        call = self._call_at.get(piece.index)
        if call is None or _starts_another(call, piece.id, function):
            call = self._call_at[piece.index] = _Call(piece.id)
            self._calls.append(call)
        self._call_at[None] = call
        call.id = call.id or piece.id
        call.name = call.name or function.name or ""
        call.extra_content = piece.extra_content or call.extra_content
        if arguments := function.arguments:
            call.arguments.append(arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode())

    def _check_whole(self) -> None:
        reason = self.stop_reason
        if reason is None:
            if not self.ended or not (self._text.parts or self._calls):
                raise wire.cut_off()
        elif reason in ("length", "max_tokens", "model_length"):
            raise ModelError(wire.OUTPUT_LIMIT)
        elif reason.startswith("content_filter"):
            raise ModelError(wire.FILTERED)
        elif reason not in _WHOLE:
            raise wire.stopped_early(reason)

    def _message(self) -> AssistantMessage:
        calls = wire.collect_calls((call.id, call.name, "".join(call.arguments)) for call in self._calls)
        fields = {"reasoning_details": _join_details(self._details), "extra_content": self._extra_content}
        native = _present(
            {
                "reasoning_field": None if self._details else self._reasoning_field,
                "fields": _present(fields),
                # Gemini's thought signatures.
                "calls": {
                    str(position): {"extra_content": call.extra_content}
                    for position, call in enumerate(self._calls)
                    if call.extra_content
                },
            }
        )
        return AssistantMessage(
            str(self._text), calls, str(self._reasoning), {self._dialect: native} if native else None
        )


def _starts_another(call: _Call, call_id: str | None, function: _Function) -> bool:
    """The index may be missing or always 0, and so may the id."""
    if call_id and call.id:
        return call_id != call.id and (bool(function.name) or not call.name)
    if not (function.name and call.name):
        return False
    return function.name != call.name or (
        bool(function.arguments and call.arguments)
        and call.arguments[-1].rstrip().endswith("}")
        and isinstance(wire.parse_arguments("".join(call.arguments)), dict)
    )


def _join_details(pieces: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """OpenRouter streams a block of reasoning in pieces, with its signature last, and wants it back whole."""
    blocks: list[tuple[dict[str, Any], str | None, list[str]]] = []
    for piece in pieces:
        prose = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(str(piece.get("type")))
        last = blocks[-1] if blocks else None
        if not (prose and last and last[1] == prose and last[0].get("index") == piece.get("index")):
            blocks.append(last := (dict(piece), prose, []))
        if prose:
            last[0].update(_present(piece))
            last[2].append(str(piece.get(prose) or ""))
    return [{**block, prose: "".join(parts)} if prose else block for block, prose, parts in blocks]


def _present(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
