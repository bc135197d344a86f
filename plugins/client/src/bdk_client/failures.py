"""Turns a refusal back into the error that the server raised."""

import httpx
import msgspec

from bdk import errors
from bdk.text import shorten

NOT_JSON = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

_BY_STATUS: dict[int, type[errors.BdkError]] = {
    400: errors.InvalidError,
    401: errors.UnauthenticatedError,
    403: errors.ForbiddenError,
    404: errors.NotFoundError,
    405: errors.UnsupportedError,
    409: errors.ConflictError,
    413: errors.TooLargeError,
    422: errors.InvalidError,
    429: errors.OverloadedError,
    500: errors.InternalError,
    501: errors.UnsupportedError,
    502: errors.UnavailableError,
    503: errors.UnavailableError,
    504: errors.UnavailableError,
}


class UnreachableError(errors.UnavailableError):
    """No connection was made, so the request had no effect."""

    default_code = "unreachable"


class UnknownOutcomeError(errors.BdkError):
    """The connection broke after the request was sent."""

    kind = "unknown_outcome"
    default_code = "unknown_outcome"


class _Refusal(msgspec.Struct):
    error: str
    message: str = ""


def refusal(response: httpx.Response) -> errors.BdkError:
    """The error for a response that is not a success, and whose body has been read."""
    kind = _BY_STATUS.get(response.status_code, errors.BdkError)
    try:
        body = msgspec.json.decode(response.content, type=_Refusal)
    except NOT_JSON:
        detail = f"Use {response.headers['location']}" if response.has_redirect_location else response.text
        status = f"{response.status_code} {response.reason_phrase}"
        return kind(f"{shown(response.url)} answered {status}. {shorten(detail, 200)}".strip())
    return kind(body.message or body.error, code=body.error)


def not_an_agent(url: httpx.URL) -> errors.BdkError:
    return errors.BdkError(f"{shown(url)} did not answer as a bdk agent does. Check the URL.", code="bad_response")


def shown(url: httpx.URL) -> str:
    """A URL without the parts that may hold a credential."""
    return str(url.copy_with(userinfo=b"", query=None)).rstrip("/")
