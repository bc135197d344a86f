"""A channel's HTTP requests and responses, free of any web framework."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from attrs import Factory, field, frozen

from bdk.errors import InvalidError, UnauthenticatedError
from bdk.sessions import Caller

MAX_BODY_BYTES = 25 * 2**20
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


def _nobody() -> Caller:
    raise UnauthenticatedError("This request did not come through a server.")


@frozen(kw_only=True)
class Request:
    method: str = "POST"
    path: str = "/"
    """Below `/v1/channels/<id>`."""
    headers: Mapping[str, str] = field(factory=dict, repr=False)
    """With names in lower case."""
    query: Mapping[str, list[str]] = Factory(dict)
    body: bytes = field(default=b"", repr=False)
    local_dev: bool = False
    """Whether it came straight from this machine to a server that runs with `--dev`."""
    caller: Callable[[], Caller] = field(default=_nobody, repr=False)
    """Applies the server's own authentication."""

    def header(self, name: str) -> str:
        """Empty if it is missing."""
        return self.headers.get(name.lower(), "")

    def json(self) -> Any:
        try:
            return msgspec.json.decode(self.body.removeprefix(b"\xef\xbb\xbf"))
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise InvalidError(f"The body is not JSON: {error}.", code="invalid_json") from None


@frozen
class Response:
    body: Any = None
    """Text and bytes are sent as they are, and anything else as JSON."""
    status: int = 200
    headers: Mapping[str, str] = Factory(dict)
