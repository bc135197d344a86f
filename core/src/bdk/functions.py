"""Turns a function marked with `@tool` into a `Tool`."""

import inspect
import re
from collections.abc import Callable
from typing import Any

from bdk.context import Context
from bdk.errors import InvalidError
from bdk.signatures import Signature
from bdk.threads import call
from bdk.tools import Tool, tool_options

TOOL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
"""What every provider accepts."""

_PARAMETER_SECTION = re.compile(r"^(Args|Arguments|Parameters|Params|[:@]param)\b", re.MULTILINE)


def as_tool(function: Callable[..., Any], *, source: str = "") -> Tool:
    """Raises `InvalidError` if a model could not call `function`."""
    options = tool_options(function)
    own_name = getattr(function, "__name__", repr(function))
    if options is None:
        raise InvalidError(f"{own_name} is not a tool. Put @tool above it.")
    name = options.name or own_name
    if not TOOL_NAME.fullmatch(name):
        raise InvalidError(f"'{name}' cannot be a tool's name. Use up to 64 ASCII letters, digits, _ and -.")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InvalidError(f"The tool {name} is a generator. Return its result instead of yielding it.")
    try:
        signature = Signature(function)
    except InvalidError as error:
        raise InvalidError(f"The tool {name} has a parameter that a model cannot fill: {error}") from None
    description, notes = _read_docstring(inspect.getdoc(function) or "")
    for parameter, schema in signature.schema["properties"].items():
        if parameter in notes:
            schema["description"] = notes[parameter]

    async def run(arguments: dict[str, Any], context: Context) -> object:
        return await call(function, **arguments, **dict.fromkeys(signature.context_names, context))

    return Tool(
        name=name,
        description=description,
        parameters=signature.schema,
        parse=signature.parse,
        run=run,
        effect=options.effect,
        needs_approval=options.needs_approval,
        timeout=options.timeout,
        source=source,
    )


def _read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """The description, and a note for each documented parameter."""
    if not _PARAMETER_SECTION.search(text):
        return text, {}
    import docstring_parser

    parsed = docstring_parser.parse(f"\n{text}")
    notes = {parameter.arg_name: parameter.description for parameter in parsed.params if parameter.description}
    if not notes:
        return text, {}
    others = [meta for meta in parsed.meta if meta.description and meta not in parsed.params]
    sections = [f"{meta.args[0].title()}: {meta.description}" for meta in others]
    return "\n\n".join([(parsed.description or "").strip(), *sections]).strip(), notes
