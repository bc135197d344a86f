"""Tools: the decorator that authors use, and the form in which the runtime sees any tool."""

from collections.abc import Awaitable, Callable, Sequence
from inspect import getattr_static
from types import MethodType
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar, get_args, overload

from attrs import frozen

from bdk.context import Context

if TYPE_CHECKING:
    from bdk.sessions import Session

Effect = Literal["read", "idempotent", "write"]
Function = TypeVar("Function", bound=Callable[..., Any])

DEFAULT_TIMEOUT = 300.0


@frozen(kw_only=True, eq=False)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema of an object."""
    run: Callable[[Any, Context], Awaitable[object]]
    """Takes what `parse` returned."""
    parse: Callable[[dict[str, Any]], Any] = dict
    """Checks the model's arguments, raising `InvalidError`."""
    effect: Effect = "write"
    needs_approval: bool = False
    timeout: float | None = DEFAULT_TIMEOUT
    source: str = ""
    """Where the tool comes from, for listings."""


@frozen
class WithImages:
    """A tool's result, with pictures for the model."""

    value: object
    images: Sequence[bytes]
    """The contents of PNG, JPEG, GIF or WebP files."""

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.images, list | tuple) or not all(isinstance(each, bytes) for each in self.images):
            raise TypeError("images must be a list of bytes, such as [path.read_bytes()]")


class Toolset(Protocol):
    """Tools that depend on the session or on a live connection."""

    async def tools(self, session: "Session | None") -> Sequence[Tool]:
        """Asked at the start of each turn. `session` is `None` for a listing or a call outside any session."""

    async def aclose(self) -> None: ...


@frozen
class ToolOptions:
    name: str | None
    effect: Effect
    needs_approval: bool
    timeout: float | None


@overload
def tool(function: Function, /) -> Function: ...


@overload
def tool(
    *, name: str | None = ..., effect: Effect = ..., needs_approval: bool = ..., timeout: float | None = ...
) -> Callable[[Function], Function]: ...


def tool(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    effect: Effect = "write",
    needs_approval: bool = False,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Function | Callable[[Function], Function]:
    """Offer a function to the model. Its name, schema and description come from the function, which stays callable.

    `effect` says what is safe: `"read"` calls run in parallel and in dry runs, `"idempotent"` ones may be repeated
    after a crash, and a `"write"` never is. `timeout` is in seconds.
    """
    if effect not in get_args(Effect):
        raise ValueError(f"effect must be 'read', 'idempotent' or 'write', not {effect!r}")
    if timeout is not None and timeout <= 0:
        raise ValueError("timeout must be a positive number of seconds, or None")

    def mark(function: Function) -> Function:
        if not callable(function):
            raise TypeError(f"@tool takes only keyword options, such as @tool(name={function!r})")
        if isinstance(function, MethodType):
            raise TypeError("put @tool above the method in its class, and assign the bound method to a name")
        function.__bdk_tool__ = ToolOptions(name, effect, needs_approval, timeout)  # type: ignore[attr-defined]
        return function

    return mark if function is None else mark(function)


def tool_options(value: object) -> ToolOptions | None:
    """What `@tool` was given, if `value` is a function that it marked."""
    options = mark_on(value, "__bdk_tool__")
    return options if isinstance(options, ToolOptions) else None


def mark_on(value: object, name: str) -> object:
    """What a decorator set on `value`. Unlike `getattr`, it does not wake lazy clients and proxies."""
    return getattr_static(value.__func__ if type(value) is MethodType else value, name, None)
