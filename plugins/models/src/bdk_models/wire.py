"""What the three wire formats share. Nothing here or in them imports an HTTP library."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

import msgspec
from attrs import define, field

from bdk.errors import InvalidError
from bdk.models import AssistantMessage, Deltas, Message, ModelError, ModelReply, ModelRequest, ToolCall, ToolResult
from bdk.sessions import Image
from bdk.usage import Usage

OUTPUT_LIMIT = "The reply was cut off at the model's output limit. Ask for less, or raise max_tokens in model_options."
FILTERED = "The provider's content filter stopped the reply."


@define
class Terms:
    """What a provider says about a reply that changes its price, beyond the counts of tokens."""

    context: dict[str, str] = field(factory=dict)
    """Such as its `service_tier`."""
    hour_cache_tokens: int = 0
    """Of the tokens written to a cache, those kept for an hour."""


class Reader(ABC):
    """Builds one reply from a stream's events."""

    def __init__(self, deltas: Deltas) -> None:
        self.ended = False
        """The stream's last event has come."""
        self.is_at_work = False
        """The provider has begun, and has reported no failure."""
        self.stop_reason: str | None = None
        self.usage: Usage | None = None
        self.terms = Terms()
        self._text = _Prose(deltas.text)
        self._reasoning = _Prose(deltas.reasoning)

    def feed(self, events: Iterable[bytes]) -> bool:
        """Take the data of events that came together, and pass their text on as one delta.

        Returns false if they held nothing but heartbeats.
        """
        progressed = False
        try:
            for data in events:
                if self._read(data):
                    progressed = self.is_at_work = True
                if self.ended:
                    break
        except ModelError:
            self.is_at_work = False
            raise
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise ModelError(f"The reply has an event that cannot be read: {error}.", retryable=True) from None
        finally:
            self._reasoning.flush()
            self._text.flush()
        return progressed

    def finish(self) -> ModelReply:
        """The whole reply, or a `ModelError` if the events so far are not one."""
        self._check_whole()
        return ModelReply(self._message(), self.usage)

    def partial(self) -> AssistantMessage:
        """What has come so far. It has no calls, since half a call must never run."""
        return AssistantMessage(str(self._text), reasoning=str(self._reasoning))

    @abstractmethod
    def _read(self, data: bytes) -> bool: ...

    @abstractmethod
    def _check_whole(self) -> None: ...

    @abstractmethod
    def _message(self) -> AssistantMessage: ...


class _Prose:
    def __init__(self, send: Callable[[str], None]) -> None:
        self.parts: list[str] = []
        self._send = send
        self._sent = 0
        self._paragraph: object = None

    def add_to_paragraph(self, paragraph: object, text: str) -> None:
        if self.parts and paragraph != self._paragraph:
            self.parts.append("\n\n")
        self._paragraph = paragraph
        self.parts.append(text)

    def flush(self) -> None:
        if len(self.parts) > self._sent:
            delta = "".join(self.parts[self._sent :])
            self._sent = len(self.parts)
            if delta:
                self._send(delta)

    def __str__(self) -> str:
        return "".join(self.parts)


class Format(Protocol):
    """One API, for one model."""

    path: str

    def headers(self, key: str) -> dict[str, str]: ...

    def encode(self, request: ModelRequest) -> bytes: ...

    def reader(self, deltas: Deltas) -> Reader: ...


def cut_off() -> ModelError:
    return ModelError("The stream ended before the reply was complete.", retryable=True)


def stopped_early(reason: str) -> ModelError:
    return ModelError(f"The model stopped early ({reason}).", retryable=True)


def encode_history(
    messages: Iterable[Message], cache_key: str, encode: Callable[[Message], list[Any]]
) -> list[msgspec.Raw]:
    """The JSON of each message's items. A message is encoded the first time that it is sent."""
    history: list[msgspec.Raw] = []
    for message in messages:
        items = message.encoded.get(cache_key)
        if items is None:
            items = message.encoded[cache_key] = [msgspec.Raw(msgspec.json.encode(item)) for item in encode(message)]
        history += items
    return history


def replay(
    message: AssistantMessage,
    native_key: str,
    plain_text: Iterable[dict[str, Any]],
    call_type: str,
    encode_call: Callable[[ToolCall], dict[str, Any]],
) -> list[dict[str, Any]]:
    """A reply's items in the order that the provider wrote them, which signed reasoning requires.

    `native` keeps only the places of calls, so that a call is sent back exactly if it is in `message.calls`.
    """
    calls = iter(message.calls)
    items = []
    for item in (message.native or {}).get(native_key, plain_text):
        if item.get("type") != call_type:
            items.append(item)
        elif call := next(calls, None):
            items.append({**item, **encode_call(call)})
    return items + [{"type": call_type, **encode_call(call)} for call in calls]


def encode_body(fixed: dict[str, Any], defaults: dict[str, Any], options: Mapping[str, Any]) -> bytes:
    """Options replace `defaults`, never `fixed`. A field that is `None` is left out."""
    if taken := fixed.keys() & options.keys():
        raise InvalidError(f"model_options cannot set {', '.join(sorted(taken))}: bdk does.")
    body = {name: value for name, value in {**fixed, **defaults, **options}.items() if value is not None}
    try:
        return msgspec.json.encode(body)
    except TypeError as error:
        raise InvalidError(f"model_options must hold only JSON values: {error}.") from None


def tool_options(request: ModelRequest, forbid: Any) -> dict[str, Any]:
    """The request's options. Those about tools are errors without any, and yield to `may_call_tools`."""
    options = dict(request.options)
    if not request.tools:
        options.pop("tool_choice", None)
        options.pop("parallel_tool_calls", None)
    elif not request.may_call_tools:
        options["tool_choice"] = forbid
    return options


def result_text(result: ToolResult) -> str:
    """For formats that have no flag for a failed call."""
    unmarked = result.is_error and result.text[:5].lower() != "error"
    return f"Error: {result.text}" if unmarked else result.text


def collect_calls(drafts: Iterable[tuple[str | None, str | None, str]]) -> list[ToolCall]:
    """Calls from their ids, names and argument texts. One with no id of its own gets one."""
    calls: dict[str, ToolCall] = {}
    for call_id, name, arguments in drafts:
        if not all(isinstance(part, str | None) for part in (call_id, name, arguments)):
            raise ModelError("The reply has a tool call whose id, name or arguments are not text.", retryable=True)
        if not call_id or call_id in calls:
            call_id = f"call_{os.urandom(12).hex()}"
        calls[call_id] = ToolCall(call_id, name or "unnamed", parse_arguments(arguments))
    return list(calls.values())


def parse_arguments(text: str) -> Any:
    try:
        value = msgspec.json.decode(text.strip() or "null")
    except (msgspec.DecodeError, RecursionError):
        return text
    if value is None:
        return {}
    return value if isinstance(value, dict) else text


def arguments_object(call: ToolCall) -> dict[str, Any]:
    """Servers refuse a history whose arguments are not an object, which would end the session for good."""
    return call.args if isinstance(call.args, dict) else {"invalid_json": call.args}


def arguments_text(call: ToolCall) -> str:
    return msgspec.json.encode(arguments_object(call)).decode()


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


class InputDetails(msgspec.Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


def split_usage(input_tokens: int, output_tokens: int, details: InputDetails | None) -> Usage:
    """OpenAI's count of input includes the cached tokens; ours does not."""
    read, written = (details.cached_tokens or 0, details.cache_write_tokens or 0) if details else (0, 0)
    return Usage(max(0, input_tokens - read - written), output_tokens, read, written)
