"""Every failure as `{ok: false, error, message}`."""

import logging
import re
from collections.abc import Mapping
from http import HTTPStatus

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from bdk.errors import BdkError, ErrorKind, OverloadedError, TooLargeError
from bdk.redaction import redactor
from bdk.text import printable

log = logging.getLogger("bdk.server")

_STATUSES: dict[ErrorKind, int] = {
    "authentication": 401,
    "authorization": 403,
    "validation": 400,
    "not_found": 404,
    "conflict": 409,
    "cancelled": 409,
    "permanent": 422,
    "unsupported": 422,
    "not_implemented": 501,
    "transient": 503,
    "unknown_outcome": 502,
    "internal": 500,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}
_CODES = {400: "invalid_request", 401: "unauthenticated", 413: "too_large", 429: "overloaded", 500: "internal"}
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


def status_of(error: BdkError) -> int:
    if isinstance(error, OverloadedError):
        return 429
    return 413 if isinstance(error, TooLargeError) else _STATUSES[error.kind]


def failure(status: int, code: str, message: str, headers: Mapping[str, str] | None = None) -> Response:
    body = msgspec.json.encode({"ok": False, "error": code, "message": printable(message)})
    return Response(body, status, {**_HEADERS.get(status, {}), **(headers or {})}, "application/json")


def error_response(error: Exception) -> Response:
    """An unexpected error goes to the log; the caller learns only that there was one."""
    if isinstance(error, BdkError):
        return failure(status_of(error), error.code, redactor.text(error.message))
    if isinstance(error, HTTPException):
        status = error.status_code
        if status < 400:
            return Response(status_code=status, headers=error.headers)
        code = _CODES.get(status) or re.sub(r"\W+", "_", _PHRASES.get(status, "failed").lower())
        return failure(status, code, str(error.detail), error.headers)
    if isinstance(error, RequestValidationError):
        problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors()[:5])
        return failure(400, "invalid_request", "; ".join(problems))
    log.error("A request failed unexpectedly.", exc_info=error)
    return failure(500, "internal", "The server failed unexpectedly. Its log has the cause.")


def use_error_shape(app: FastAPI) -> None:
    """Make a FastAPI app answer expected failures in this shape. `Gateway` does so for unexpected ones."""

    async def handle(_: Request, error: Exception) -> Response:
        return error_response(error)

    for kind in (BdkError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, handle)
