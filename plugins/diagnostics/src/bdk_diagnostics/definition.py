"""Operations: what can be run inside a server. A project adds its own in `bot/operations/`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, overload

from attrs import frozen

from bdk.errors import InvalidError
from bdk.functions import as_tool
from bdk.project import ProjectBuilder
from bdk.tools import Tool, mark_on, tool

Toolset = Literal["diagnostics", "operations", "admin"]
TOOLSETS: tuple[Toolset, ...] = get_args(Toolset)
KIND = "operations"
Function = TypeVar("Function", bound=Callable[..., Any])

_NAME = re.compile(r"(?!bdk_)[a-z][a-z0-9_-]{0,63}")
_MARK = "__bdk_operation__"


@frozen
class Operation:
    tool: Tool
    toolset: Toolset

    @property
    def name(self) -> str:
        return self.tool.name

    @property
    def confirmation(self) -> str | None:
        return re.sub("[_-]", " ", self.name) if self.toolset == "admin" else None

    def describe(self) -> dict[str, Any]:
        about = {"name": self.name, "description": self.tool.description, "toolset": self.toolset}
        return about | {"confirmation": self.confirmation, "inputSchema": self.tool.parameters}


@overload
def operation(function: Function, /) -> Function: ...
@overload
def operation(*, toolset: Toolset = ..., name: str | None = ...) -> Callable[[Function], Function]: ...
def operation(
    function: Function | None = None, /, *, toolset: Toolset = "operations", name: str | None = None
) -> Function | Callable[[Function], Function]:
    """Offer a function to `bdk host run` and `bdk_project_call`, and not to the model. It is written like a tool.

    `toolset` is `"diagnostics"` if it only reads, and `"admin"` if it destroys something.
    """
    if toolset not in TOOLSETS:
        raise ValueError(f"toolset must be one of {', '.join(TOOLSETS)}, not {toolset!r}")

    def mark(function: Function) -> Function:
        if not callable(function):
            raise TypeError(f"@operation takes only keyword options, such as @operation(toolset={function!r})")
        setattr(function, _MARK, toolset)
        return tool(name=name)(function)

    return mark if function is None else mark(function)


def load_operations(folder: Path, builder: ProjectBuilder) -> None:
    seen: set[int] = set()
    for file, module in builder.modules(folder):
        marked = [(value, mark_on(value, _MARK)) for value in vars(module).copy().values()]
        if not any(toolset for _, toolset in marked):
            builder.warn("Nothing here is marked with @operation.", "Mark a function, or move it to lib/.", file)
        for function, toolset in marked:
            if toolset in TOOLSETS and id(function) not in seen:
                seen.add(id(function))
                _add(function, toolset, file, builder)


def _add(function: Callable[..., Any], toolset: Toolset, file: Path, builder: ProjectBuilder) -> None:
    try:
        found = Operation(as_tool(function), toolset)
    except InvalidError as error:
        builder.error(error.message, "", file)
        return
    if not _NAME.fullmatch(found.name):
        remedy = "Use lower-case letters, digits, _ and -, and do not start with bdk_."
        builder.error(f"'{found.name}' cannot be an operation's name.", remedy, file)
        return
    builder.add_part(KIND, found.name, found, file, found.tool.description, toolset=toolset)
