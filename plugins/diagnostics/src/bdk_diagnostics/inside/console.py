"""Reads a forwarded command line, such as `seed products --count=50`, as an operation and its arguments."""

from collections.abc import Mapping
from typing import Any

import msgspec

from bdk.cli.routing import suggestion
from bdk.errors import UsageError
from bdk.text import shorten, table
from bdk_diagnostics.definition import Operation

_ALIASES = {"diag_perf": "profile", "diag_tasks": "tasks"}
_MAX_NAME_WORDS = 8


def find(tokens: list[str], operations: Mapping[str, Operation]) -> tuple[Operation, list[str]]:
    """The longest name that the leading words spell. A space, `-` and `_` are alike in it."""
    by_key = {_key(name): operation for name, operation in operations.items()}
    for count in range(min(len(tokens), _MAX_NAME_WORDS), 0, -1):
        key = _key("_".join(tokens[:count]))
        if found := by_key.get(key) or by_key.get(_ALIASES.get(key, "")):
            return found, tokens[count:]
    hint = suggestion(tokens[0], operations) or "See bdk host run help."
    raise UsageError(f"The server has no command '{shorten(tokens[0], 40)}'. {hint}", code="unknown_command")


def bind(operation: Operation, tokens: list[str]) -> dict[str, Any]:
    """Options go by name, and other words fill the remaining parameters in order."""
    properties: dict[str, Any] = operation.tool.parameters["properties"]
    names = {_key(name): name for name in properties}
    given: dict[str, str] = {}
    words: list[str] = []
    pending = tokens[::-1]
    while pending and (token := pending.pop()) != "--":
        if not token.startswith("--"):
            words.append(token)
            continue
        spelling, equals, value = token[2:].partition("=")
        if (name := names.get(_key(spelling))) is None or name in given:
            problem = "was given twice" if name else "is not an option"
            raise UsageError(f"--{shorten(spelling, 40)} {problem}. Usage: {_usage(operation)}")
        if not equals and "boolean" in _types(properties[name]):
            value = "true"
        elif not equals:
            if not pending or pending[-1].startswith("--"):
                raise UsageError(f"--{spelling} needs a value.")
            value = pending.pop()
        given[name] = value
    words += reversed(pending)
    free = [name for name in properties if name not in given]
    if len(words) > len(free):
        raise UsageError(f"Unexpected argument '{shorten(words[len(free)], 40)}'. Usage: {_usage(operation)}")
    given.update(zip(free, words, strict=False))
    return {name: _value(name, text, properties[name]) for name, text in given.items()}


def help_text(operations: Mapping[str, Operation], topic: list[str]) -> str:
    if topic:
        found = find(topic, operations)[0]
        phrase = f' --confirmation "{found.confirmation}"' if found.confirmation else ""
        return f"{_usage(found)}{phrase}\n\n{found.tool.description}"
    return table((name, each.toolset, shorten(each.tool.description, 90)) for name, each in operations.items())


def _usage(operation: Operation) -> str:
    schema = operation.tool.parameters
    required = schema.get("required", ())
    words = (name.upper() if name in required else f"[--{name.replace('_', '-')}]" for name in schema["properties"])
    return " ".join([operation.name, *words])


def _value(name: str, text: str, schema: dict[str, Any]) -> Any:
    """Numbers and truth values stay text, which the operation's own parser converts."""
    if "string" in (types := _types(schema)) or not types & {"array", "object"}:
        return text
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"--{name} takes JSON: {error}.") from None


def _types(schema: dict[str, Any]) -> set[str]:
    return {str(each.get("type")) for each in schema.get("anyOf", [schema])}


def _key(name: str) -> str:
    return name.lower().replace("-", "_").replace(" ", "_")
