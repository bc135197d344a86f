"""What a command takes and returns, from its own declarations."""

from collections.abc import Iterator
from typing import Any

from attrs import evolve, frozen

from bdk.cli.command import Command
from bdk.cli.effects import Preview
from bdk.cli.output import Failure
from bdk.cli.usage import has_effects, result_type, usable_options
from bdk.errors import describe
from bdk.schema import Schema, wire_schema_of
from bdk.text import table


@frozen
class ArgumentInfo:
    name: str
    description: str
    required: bool
    repeatable: bool


@frozen
class OptionInfo:
    name: str
    description: str
    takes_value: bool
    repeatable: bool
    default: Any


@frozen
class Output:
    output_schema: Schema | None
    reason: str | None = None
    """Why there is no schema, or what the command streams beside its result."""
    line_schema: Schema | None = None
    """Of each line that the command streams under `--json`."""


@frozen
class Description:
    command: str
    summary: str
    arguments: list[ArgumentInfo]
    options: list[OptionInfo]
    run: Output
    dry_run: Output | None

    def outline(self) -> str:
        blocks = [
            f"bdk {self.command}: {self.summary}",
            _outline("Prints {} as JSON", self.run.output_schema),
            self.run.reason,
            _outline("With --json, each line is {}", self.run.line_schema),
            "--dry-run previews its changes." if self.dry_run else "",
        ]
        return "\n\n".join(filter(None, blocks))


def describe_command(command: Command[Any], *, enveloped: bool) -> Description:
    """The schemas are of what `--json` prints, or if `enveloped`, of what `--output` prints."""
    run, preview = _output_of(command), wire_schema_of(Preview, complete=True)
    if enveloped:
        preview = _envelope("preview", preview)
        if run.output_schema:
            run = evolve(run, output_schema=_envelope("data", run.output_schema))
    return Description(
        str(command.name),
        command.description,
        [ArgumentInfo(a.name, a.description, a.is_required(), a.is_list()) for a in command.definition.arguments],
        [OptionInfo(o.name, o.description, o.accepts_value(), o.is_list(), o.default) for o in usable_options(command)],
        run,
        Output(preview) if has_effects(command) else None,
    )


def _output_of(command: Command[Any]) -> Output:
    try:
        kind = result_type(command)
        line = wire_schema_of(command.emits, complete=True) if command.emits else None
        if kind is type(None):
            return Output(None, command.streams or "It prints no result.", line)
        return Output(wire_schema_of(kind, complete=True), command.streams, line)
    except (TypeError, NameError) as error:
        return Output(None, f"Its result has no schema ({describe(error)}).")


def _envelope(member: str, schema: Schema) -> Schema:
    definitions = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
    meta = {"bdkVersion": {"type": "string"}, "limitReached": {"type": "boolean"}}
    return {
        "type": "object",
        "properties": {
            member: schema,
            "error": wire_schema_of(Failure, complete=True),
            "meta": {"type": "object", "properties": meta, "required": ["bdkVersion"]},
        },
        "required": ["meta"],
        "anyOf": [{"required": [member]}, {"required": ["error"]}],
        **definitions,
    }


def _outline(sentence: str, schema: Schema | None) -> str:
    if not schema:
        return ""
    fields = table(_fields(schema, "  "))
    return sentence.format(_type_name(schema)) + (f":\n{fields}" if fields else ".")


def _fields(schema: Schema, indent: str) -> Iterator[tuple[str, str]]:
    for name, field in schema.get("properties", {}).items():
        yield indent + name, _type_name(field)
        yield from _fields(field, indent + "  ")
    if isinstance(schema.get("items"), dict):
        yield from _fields(schema["items"], indent)
    shapes = [rows for choice in schema.get("anyOf", ()) if (rows := list(_fields(choice, indent)))]
    for number, rows in enumerate(shapes):
        yield from [(f"{indent}(or)", ""), *rows] if number else rows


def _type_name(schema: Schema) -> str:
    if "anyOf" in schema:
        return " or ".join(dict.fromkeys(map(_type_name, schema["anyOf"])))
    if "enum" in schema:
        return " | ".join(map(str, schema["enum"]))
    if isinstance(schema.get("items"), dict):
        return f"array of {_type_name(schema['items'])}"
    return str(schema.get("type", "object" if "$ref" in schema else "any"))
