"""Reads bodies and query parameters, and refuses what is malformed or out of bounds."""

from typing import Any, TypeVar

import msgspec
from fastapi import Request

from bdk.errors import InvalidError
from bdk.schema import Schema, is_nested_beyond
from bdk.sessions import MAX_PAGE
from bdk.wire import from_json

T = TypeVar("T")

MAX_NESTING = 64
INDEX: Schema = {"type": "integer", "minimum": 0, "maximum": 2**53 - 1, "default": 0}
LIMIT: Schema = {"type": "integer", "minimum": 1, "maximum": MAX_PAGE, "default": 100}

_TOO_DEEP = f"The JSON is nested more than {MAX_NESTING} levels deep."


async def read_object(request: Request) -> dict[str, Any]:
    """No body at all counts as `{}`."""
    try:
        return msgspec.json.decode(await request.body() or b"{}", type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InvalidError(f"The body must be a JSON object in UTF-8: {error}", code="invalid_json") from None
    except RecursionError:
        raise InvalidError(_TOO_DEEP, code="invalid_json") from None


async def read_body(request: Request, kind: type[T]) -> T:
    return from_json(await read_object(request), kind)


def check_nesting(value: object) -> None:
    if is_nested_beyond(value, MAX_NESTING):
        raise InvalidError(_TOO_DEEP, code="invalid_json")


def query_number(request: Request, name: str, schema: Schema) -> int:
    try:
        number = int(request.query_params.get(name, schema["default"]))
        if schema["minimum"] <= number <= schema["maximum"]:
            return number
    except ValueError:
        pass
    raise InvalidError(f"{name} must be a whole number from {schema['minimum']} to {schema['maximum']}.")


def query_choice(request: Request, name: str, schema: Schema) -> str | None:
    value = request.query_params.get(name)
    if value is not None and value not in schema["enum"]:
        raise InvalidError(f"{name} must be {' or '.join(schema['enum'])}.")
    return value
