"""A model that says what a test tells it to."""

import asyncio
import inspect
import re
import threading
from collections.abc import Awaitable, Callable, Iterable, Sequence
from itertools import count
from typing import TYPE_CHECKING, Any, TypeAlias

from attrs import evolve, frozen

from bdk.models import AssistantMessage, Deltas, Message, ModelError, ModelReply, ModelRequest, ToolCall, ToolResult
from bdk.usage import Usage

if TYPE_CHECKING:
    from bdk.testing.chat_server import ModelServer


class Gate:
    """Holds a reply, after its text has streamed, until the test opens it. It works across threads."""

    def __init__(self) -> None:
        self._reached, self._open = threading.Event(), threading.Event()

    def open(self) -> None:
        self._open.set()

    def wait_reached(self, timeout: float = 60) -> None:
        """Block until a reply is held here."""
        if not self._reached.wait(timeout):
            raise TimeoutError("No reply reached the gate.")

    async def reached(self, timeout: float = 60) -> None:
        """`wait_reached`, for async tests."""
        async with asyncio.timeout(timeout):
            await _until(self._reached)

    async def hold(self) -> None:
        self._reached.set()
        await _until(self._open)


async def _until(event: threading.Event) -> None:
    while not event.is_set():  # noqa: ASYNC110 - the event belongs to no one loop
        await asyncio.sleep(0.005)


@frozen
class Reply:
    """One step in full. In order: wait `delay` seconds, stream, wait at `gate`, then raise `error` or finish."""

    text: str = ""
    calls: Sequence[ToolCall] = ()
    reasoning: str = ""
    usage: Usage | None = Usage(10, 5)
    cost_usd: float | None = None
    delay: float = 0
    gate: Gate | None = None
    error: Exception | None = None


Step: TypeAlias = str | ToolCall | Sequence[ToolCall] | Reply | Exception
Responder: TypeAlias = Callable[[ModelRequest], Step | Awaitable[Step]]


def call(tool_name: str, args: Any = None, /, **named: Any) -> ToolCall:
    """A tool call, as `call("add", a=1)` or `call("add", {"a": 1})`. A string for `args` is sent as it is."""
    return ToolCall("", tool_name, named if args is None else args)


class ScriptedModel:
    """A `bdk.models.Model`. Its script is a list with an entry for each step, or one function for all steps.

    An entry is text, a `call`, a list of calls, a `Reply`, an exception to raise, or a function (sync or async) from
    the `ModelRequest` to one of those. Like a real provider, it refuses a history with an unanswered tool call.
    """

    def __init__(self, script: Iterable[Step | Responder] | Responder = ()) -> None:
        self.requests: list[ModelRequest] = []
        self._responder = script if callable(script) else None
        self._steps: list[Step | Responder] = []
        if not callable(script):
            self._steps += [script] if isinstance(script, str) else script
        self._call_numbers = count(1)

    def add(self, *steps: Step | Responder) -> None:
        """Queue more steps. They come before the function, if the script is one."""
        self._steps += steps

    def serve(self) -> "ModelServer":
        """Serve chat completions on loopback: `with model.serve() as server`, then use `server.env`."""
        from bdk.testing.chat_server import ModelServer

        return ModelServer(self)

    async def respond(self, request: ModelRequest, deltas: Deltas) -> ModelReply:
        self.requests.append(evolve(request, messages=list(request.messages)))
        check_history(request.messages)
        reply = await self._next(request)
        await asyncio.sleep(reply.delay)
        for text, send in ((reply.reasoning, deltas.reasoning), (reply.text, deltas.text)):
            for word in re.findall(r"\S+\s*|\s+", text):
                send(word)
        if reply.gate:
            await reply.gate.hold()
        if reply.error:
            raise reply.error
        calls = [evolve(each, call_id=each.call_id or f"call_{next(self._call_numbers)}") for each in reply.calls]
        return ModelReply(AssistantMessage(reply.text, calls, reply.reasoning), reply.usage, reply.cost_usd)

    async def aclose(self) -> None:
        pass

    async def _next(self, request: ModelRequest) -> Reply:
        step: Any = self._steps.pop(0) if self._steps else self._responder
        if step is None:
            raise ModelError(f"The script has no reply for request {len(self.requests)}.")
        if callable(step):
            step = step(request)
        if inspect.isawaitable(step):
            step = await step
        match step:
            case Reply():
                return step
            case str():
                return Reply(step)
            case ToolCall():
                return Reply(calls=[step])
            case Exception():
                return Reply(error=step)
            case [*calls] if all(isinstance(each, ToolCall) for each in calls):
                return Reply(calls=calls)
        raise ModelError(f"The script gave {step!r}, which is not text, a call, a Reply or an exception.")


def check_history(messages: Sequence[Message]) -> None:
    """Raise unless each tool call is followed directly by its one result."""
    waiting: list[str] = []
    for message in messages:
        if isinstance(message, ToolResult):
            if message.call_id not in waiting:
                raise ModelError(f"The history has a result for {message.call_id}, which no call is waiting for.")
            waiting.remove(message.call_id)
        elif waiting:
            break
        elif isinstance(message, AssistantMessage):
            waiting = [each.call_id for each in message.calls]
    if waiting:
        raise ModelError(f"The history has no result for the tool call {waiting[0]}.")
