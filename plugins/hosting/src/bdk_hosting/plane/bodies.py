"""Requests' bodies, read within a limit."""

from typing import TypeVar

import msgspec
from fastapi import Request

from bdk.errors import InvalidError, TooLargeError
from bdk.wire import from_json

T = TypeVar("T")

MAX_API_BYTES = 2**20


async def read_bytes(request: Request, limit: int = MAX_API_BYTES) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise TooLargeError(f"The request's body is over the limit of {limit // 2**20} MiB.")
    return bytes(body)


async def read_json(request: Request, kind: type[T]) -> T:
    try:
        return from_json(msgspec.json.decode(await read_bytes(request) or b"{}"), kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise InvalidError("The body is not JSON.", code="invalid_json") from None
