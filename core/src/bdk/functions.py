"""Turns a function marked with `@tool` into a `Tool`."""

import inspect
import re
from collections.abc import Callable
from typing import Any, get_type_hints

import msgspec

from bdk.context import Context
from bdk.errors import InvalidError
from bdk.schema import parse, schema_of
from bdk.threads import call
from bdk.tools import Tool, tool_options

TOOL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
"""What every provider accepts."""


def as_tool(function: Callable[..., Any], *, source: str = "") -> Tool:
    """Raises `InvalidError` if a model could not call `function`."""
    options = tool_options(function)
    if options is None:
        raise InvalidError(f"{function.__name__} is not a tool. Put @tool above it.")
    name = options.name or function.__name__
    if not TOOL_NAME.fullmatch(name):
        raise InvalidError(f"'{name}' cannot be a tool's name. Use up to 64 ASCII letters, digits, _ and -.")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InvalidError(f"The tool {name} is a generator. Return its result instead of yielding it.")
    try:
        arguments_type, context_names = _read_signature(function)
        parameters = schema_of(arguments_type)
    except (NameError, TypeError) as error:
        raise InvalidError(
            f"The tool {name} has a parameter that a model cannot fill: {error}. "
            "Use JSON types, enums, or attrs, dataclass or pydantic classes."
        ) from None
    description, notes = _read_docstring(inspect.getdoc(function) or "")
    for parameter, schema in parameters["properties"].items():
        if parameter in notes:
            schema.setdefault("description", notes[parameter])

    async def run(arguments: dict[str, Any], context: Context) -> object:
        return await call(function, **arguments, **dict.fromkeys(context_names, context))

    def parse_arguments(given: dict[str, Any]) -> dict[str, Any]:
        parsed = parse(given, arguments_type)
        return {parameter: getattr(parsed, parameter) for parameter in given}

    return Tool(
        name=name,
        description=description,
        parameters=parameters,
        parse=parse_arguments,
        run=run,
        effect=options.effect,
        needs_approval=options.needs_approval,
        timeout=options.timeout,
        source=source,
    )


def _read_signature(function: Callable[..., Any]) -> tuple[type, list[str]]:
    """A struct type of the parameters that the model fills, and the names of those that take the context."""
    hints = get_type_hints(function, include_extras=True)
    fields: list[Any] = []
    context_names = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"{parameter} cannot be passed by name")
        hint = hints.get(name, Context if name == "ctx" else Any)
        if hint in (Context, Context | None):
            context_names.append(name)
        elif parameter.default is parameter.empty:
            fields.append((name, hint))
        elif isinstance(parameter.default, str | int | float | None):
            fields.append((name, hint, parameter.default))
        else:  # The function applies its own default; the struct only needs to know that there is one.
            fields.append((name, hint, msgspec.field(default_factory=lambda: None)))
    return msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True), context_names


def _read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """The description, and a note for each documented parameter."""
    if "\n" not in text:
        return text, {}
    import docstring_parser

    parsed = docstring_parser.parse(text)
    notes = {parameter.arg_name: parameter.description for parameter in parsed.params if parameter.description}
    return (parsed.description or "").strip(), notes
