"""What the runtime asks of a model provider."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Protocol

from attrs import field, frozen

from bdk.errors import BdkError, InvalidError
from bdk.sessions import Image
from bdk.tools import Tool
from bdk.usage import Usage


@frozen
class ToolCall:
    call_id: str
    tool_name: str
    args: Any
    """The parsed JSON object, or the model's text if that was not one."""


@frozen(eq=False)
class _Message:
    encoded: dict[str, Any] = field(factory=dict, init=False, repr=False)
    """A provider's cache of this message in its own format, since each step sends the whole history again."""


@frozen(eq=False)
class UserMessage(_Message):
    text: str
    images: Sequence[Image] = ()


@frozen(eq=False)
class AssistantMessage(_Message):
    text: str = ""
    calls: Sequence[ToolCall] = ()
    reasoning: str = ""
    native: dict[str, Any] | None = None
    """JSON that its provider needs back unchanged, such as signed thinking, under a key that names the format."""


@frozen(eq=False)
class ToolResult(_Message):
    call_id: str
    tool_name: str
    text: str
    is_error: bool = False
    images: Sequence[Image] = ()
    """Never with an error. A provider that takes none may leave them out."""


Message = UserMessage | AssistantMessage | ToolResult


@frozen(kw_only=True)
class ModelRequest:
    """Each call in `messages` is followed directly by its result. Two user messages may be neighbours."""

    instructions: str
    messages: Sequence[Message]
    tools: Sequence[Tool] = ()
    may_call_tools: bool = True
    """When false the model must answer in text; `tools` then only explains the history."""
    options: Mapping[str, Any] = field(factory=dict)


@frozen
class ModelReply:
    message: AssistantMessage
    usage: Usage | None = None
    """`None` if the provider reported none."""
    cost_usd: float | None = None
    """`None` if the price is unknown."""


class Deltas(Protocol):
    """Takes the reply as it is written."""

    def text(self, delta: str, /) -> None: ...

    def reasoning(self, delta: str, /) -> None: ...

    def meter(self, so_far: Callable[[], ModelReply | None], /) -> None:
        """Optional for a model: `so_far` is asked what the provider has counted if the call is cancelled."""


class Model(Protocol):
    """One that is slow to load may also have `async warm()`, which a server awaits before it says that it is ready."""

    async def respond(self, request: ModelRequest, deltas: Deltas) -> ModelReply:
        """Make one attempt at one step. The runtime does the retrying, guided by `ModelError`."""

    async def aclose(self) -> None: ...


class ModelError(BdkError):
    """A step got no whole reply. `partial` holds what it was billed for all the same."""

    default_code = "model_error"

    def __init__(
        self,
        message: str,
        *,
        retryable: bool = False,
        retry_after: float | None = None,
        partial: ModelReply | None = None,
    ) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.retry_after = retry_after
        self.partial = partial

    @property
    def is_refusal(self) -> bool:
        """Whether the request was turned down unanswered, for another reason than its length."""
        return not (self.retryable or self.partial or isinstance(self, ContextOverflowError))


class ContextOverflowError(ModelError):
    """The history is longer than the model can take."""

    default_code = "context_overflow"


@frozen
class Timeouts:
    """The seconds that a model may stay silent, and that one reply may take."""

    idle: float
    total: float

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> "Timeouts":
        return cls(_seconds(environ, "BDK_MODEL_IDLE_TIMEOUT", 600), _seconds(environ, "BDK_MODEL_TIMEOUT", 3600))

    def silent(self) -> ModelError:
        message = f"The reply timed out: the model wrote nothing for {self.idle:g} s (BDK_MODEL_IDLE_TIMEOUT)."
        return ModelError(message, retryable=True)

    def too_slow(self) -> ModelError:
        return ModelError(f"The reply timed out: it took over {self.total:g} s (BDK_MODEL_TIMEOUT).")


def _seconds(environ: Mapping[str, str], variable: str, default: float) -> float:
    with suppress(ValueError):
        if 0 < (seconds := float(environ.get(variable, "").strip() or default)) < math.inf:
            return seconds
    raise InvalidError(f"{variable} must be a positive number of seconds, not {environ[variable]!r}.")
