"""A command for each operation, as the attribute of its name."""

import re
from contextlib import aclosing
from types import GenericAlias
from typing import Any, ClassVar

from attrs import astuple
from cleo.helpers import argument

from bdk.cli.command import Command, Effect
from bdk.cli.options import LISTING, flag_option, value_option
from bdk.errors import ConflictError, NotFoundError, UsageError
from bdk.text import shorten, table
from bdk_bitbucket.catalogue import Done, Operation, Text, apply, shown, take
from bdk_bitbucket.commands.auth import HOST
from bdk_bitbucket.logins import connect
from bdk_bitbucket.plugin import OPERATIONS

_MAY_BE_EMPTY = ("body", "description", "message")


class Run(Command[Any]):
    operation: ClassVar[Operation]

    def inputs(self) -> dict[str, Any]:
        given = {}
        for key, schema in self.operation.properties.items():
            value = self.positionals[key] if key in self.positionals else self.option(key.replace("_", "-"))
            if value is None and key in self.operation.required:
                raise UsageError(f"Pass --{key}. {schema['description']}")
            if value == "" and key not in _MAY_BE_EMPTY:
                # An unset shell variable must not turn into the default branch, or a merge of any head.
                raise UsageError(f"The {key} is empty. {schema['description']}")
            if isinstance(value, str) and re.search(r"[\ud800-\udfff]", value):
                raise UsageError(f"The {key} is not UTF-8.")
            if value is not None and "enum" in schema:
                value = self.choice_option(key, schema["enum"])
            if value is not None and schema.get("type") == "integer":
                if not (value.isdecimal() and len(value) < 19):
                    raise UsageError(f"'{shorten(value, 40)}' is not a number. {schema['description']}")
                value = int(value)
            given[key] = value
        return given

    async def result(self) -> Any:
        async with aclosing(connect(self.option("host"))[0]) as bb:
            started = await self.operation.start(bb, self.inputs())
            if isinstance(started, bytes) and not (self.wants_json or self.console.is_terminal):
                self.console.write_bytes(started)  # A saved file or patch must be exact.
                return None
            if not self.operation.lists:
                return await apply(started) if self.operation.writes else shown(started)
            items, more = await take(started, self.limit)
            return self.listed(items, more=more)

    def render(self, result: Any) -> str:
        if isinstance(result, list):
            return table([shorten(str(cell or ""), 72) for cell in astuple(each)[:4]] for each in result) or "None."
        if isinstance(result, Done):
            return f"{result.summary}: {'done' if result.changed else 'nothing to do'}. {result.url}".strip()
        return result.text.removesuffix("\n") if isinstance(result, Text) else super().render(result)


class Write(Run):
    async def effects(self) -> list[Effect]:
        async with aclosing(connect(self.option("host"))[0]) as bb:
            try:
                change = await self.operation.start(bb, self.inputs())
            except (ConflictError, NotFoundError) as error:
                return [Effect(self.operation.summary.rstrip("."), "would-fail", str(error))]
        return [Effect(change.summary, "would-apply" if change.apply else "no-op")]


def __getattr__(name: str) -> type:
    if name.replace("_", " ") not in OPERATIONS:
        raise AttributeError(name)
    operation = Operation(name)
    first = [key for key in operation.required if key != "repo"][:1]
    options = [HOST, *(LISTING if operation.lists else ())]
    for key, schema in operation.properties.items():
        text = f"{schema['description']} {' | '.join(schema.get('enum', ()))}".strip()
        if key not in first:
            options.append(
                (flag_option if schema.get("type") == "boolean" else value_option)(key.replace("_", "-"), text)
            )

    async def perform(self: Run) -> Any:
        return await self.result()

    perform.__annotations__["return"] = GenericAlias(list, operation.result) if operation.lists else operation.result
    members = {"__doc__": operation.summary, "operation": operation, "options": options, "perform": perform}
    arguments = [argument(key, operation.properties[key]["description"]) for key in first]
    return type(name, (Write if operation.writes else Run,), members | {"arguments": arguments})
