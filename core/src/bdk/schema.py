"""JSON Schemas of Python types, and checking values against those types."""

from collections.abc import Collection, Mapping
from pathlib import PurePath
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import attrs
import msgspec

from bdk.errors import InvalidError
from bdk.text import camel

Schema = dict[str, Any]


def schema_of(kind: Any) -> Schema:
    """The schema of an author's type. References are written out, since many models cannot follow them."""
    return _self_contained(*_components(kind))


def wire_schema_of(kind: Any, *, complete: bool = False) -> Schema:
    """The schema of what `bdk.wire` reads as `kind`. With `complete`, of what it writes, which has every field."""
    definitions: dict[str, Schema] = {}
    names: dict[type, str] = {}

    def refer(record: type) -> Schema:
        if record not in names:
            name = names[record] = record.__name__ + (str(len(names)) if record.__name__ in names.values() else "")
            hints, fields = get_type_hints(record, include_extras=True), attrs.fields(record)
            definitions[name] = {
                "type": "object",
                "properties": {camel(field.name): visit(hints[field.name]) for field in fields},
                "required": [camel(field.name) for field in fields if complete or field.default is attrs.NOTHING],
            }
        return {"$ref": f"#/$defs/{names[record]}"}

    def visit(kind: Any) -> Schema:
        origin, inner = get_origin(kind), [each for each in get_args(kind) if each is not ...]
        if attrs.has(origin or kind):
            return refer(origin or kind)
        # msgspec cannot describe unions of several records, lists or kinds of text, so those are taken apart here.
        if origin in (Union, UnionType):
            return {"anyOf": [visit(each) for each in inner]}
        if isinstance(origin, type) and issubclass(origin, Collection) and inner:
            if issubclass(origin, Mapping):
                return {"type": "object", "additionalProperties": visit(inner[-1])}
            if len(inner) > 1:
                return {"type": "array", "prefixItems": [visit(each) for each in inner], "items": False}
            return {"type": "array", "items": visit(inner[0])}
        leaf, nested = _components(Any if kind is object else kind)
        definitions.update(nested)
        return leaf

    return _self_contained(visit(kind), definitions)


def parse(data: object, kind: Any) -> Any:
    """JSON data as an author's type. As models often quote numbers, `"3"` passes for an `int`."""
    try:
        return msgspec.convert(data, kind, strict=False, dec_hook=_parse_other)
    except msgspec.ValidationError as error:
        raise InvalidError(str(error)) from None


def plain(value: object) -> Any:
    """An author's value as JSON data. What has no JSON form becomes its `str`."""
    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=_dump_other))


def is_nested_beyond(value: object, levels: int) -> bool:
    """Of JSON data. Encoders and copiers recurse, so what is kept must stay well within Python's stack."""
    level = [value]
    for _ in range(levels + 1):
        if not (containers := [item for item in level if isinstance(item, (dict, list))]):
            return False
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    return True


def _components(kind: Any) -> tuple[Schema, dict[str, Schema]]:
    nested: dict[str, Schema] = {}

    def describe_other(other: Any) -> Schema:
        if issubclass(other, PurePath):
            return {"type": "string"}
        if not hasattr(other, "model_json_schema"):
            raise TypeError(f"{other.__name__} has no JSON form")
        schema: Schema = other.model_json_schema()
        nested.update(schema.pop("$defs", {}))
        return schema

    (root,), definitions = msgspec.json.schema_components([kind], schema_hook=describe_other)
    return root, nested | definitions


def _self_contained(root: Schema, definitions: dict[str, Schema]) -> Schema:
    recursive: list[str] = []

    def expand(node: Any, within: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [expand(item, within) for item in node]
        if not isinstance(node, dict):
            return node
        rest = {key: expand(value, within) for key, value in node.items() if not _is_label(key, value)}
        if isinstance(choices := node.get("enum"), list) and all(isinstance(choice, str) for choice in choices):
            rest = {"type": "string"} | rest  # Some providers refuse a schema with no type.
        if not isinstance(node.get("$ref"), str):
            return rest
        name = node["$ref"].rpartition("/")[2]
        if name in within:
            if name not in recursive:
                recursive.append(name)
            return rest
        del rest["$ref"]
        return expand(definitions[name], (*within, name)) | rest

    schema: Schema = expand(root, ())
    for name in recursive:
        schema.setdefault("$defs", {})[name] = expand(definitions[name], (name,))
    return schema


def _is_label(key: str, value: object) -> bool:
    return key == "title" and isinstance(value, str)


def _parse_other(kind: type, value: Any) -> Any:
    return kind.model_validate(value) if hasattr(kind, "model_validate") else kind(value)


def _dump_other(value: Any) -> Any:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)
