"""Requests' bodies, read within a limit."""

from typing import TypeVar

import msgspec
from fastapi import Request

from bdk.errors import InvalidError
from bdk.network import read_body
from bdk.wire import from_json

T = TypeVar("T")

MAX_API_BYTES = 2**20


async def read_bytes(request: Request, limit: int = MAX_API_BYTES) -> bytes:
    return await read_body(request.stream(), limit, request.headers.get("content-length"))


async def read_json(request: Request, kind: type[T]) -> T:
    try:
        return from_json(msgspec.json.decode(await read_bytes(request) or b"{}"), kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise InvalidError("The body is not JSON.", code="invalid_json") from None
