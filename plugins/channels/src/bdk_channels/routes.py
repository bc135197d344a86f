"""A custom channel's route: a function whose signature says what the request must hold."""

import inspect
import re
from collections.abc import Callable
from functools import cache
from typing import Any, get_type_hints

import msgspec

from bdk.channels.web import METHODS, Request
from bdk.context import Context
from bdk.errors import InvalidError
from bdk.schema import parse, schema_of
from bdk.sessions import Caller
from bdk.threads import call
from bdk_channels.auth import Auth

_GIVEN = ("body", "request", "caller", "ctx")
_PARAMETER = re.compile(r"\{([A-Za-z_]\w*)\}")


class Route:
    def __init__(self, method: str, path: str, function: Callable[..., Any], auth: Auth) -> None:
        if not isinstance(path, str) or not path.startswith("/"):
            raise ValueError('a route needs a path that starts with /, as in @channel.on_post("/review")')
        if method not in METHODS:
            raise ValueError(f"the method must be one of {', '.join(METHODS)}")
        self.method, self.path, self.auth = method, path.rstrip("/") or "/", auth
        self._function = function
        self._pattern = re.compile(
            "".join(
                f"(?P<{piece}>[^/]+)" if odd % 2 else re.escape(piece)
                for odd, piece in enumerate(_PARAMETER.split(self.path))
            )
        )
        self._parameters = inspect.signature(function).parameters
        if missing := [name for name in self._pattern.groupindex if name not in self._parameters or name in _GIVEN]:
            raise ValueError(f"{{{missing[0]}}} in the path needs a parameter of its own in {function.__name__}")
        self._types: tuple[Any, Any] | None = None

    def match(self, path: str) -> dict[str, str] | None:
        match = self._pattern.fullmatch(path)
        return match.groupdict() if match else None

    def describe(self) -> dict[str, Any]:
        """Raises `NameError` or `TypeError` if a parameter's type has no JSON form."""
        body, others = self._read_types()
        described: dict[str, Any] = {
            "method": self.method,
            "path": self.path,
            "description": inspect.getdoc(self._function) or "",
            "auth": type(self.auth).__name__.removesuffix("Auth").lower(),
            "parameters": schema_of(others),
        }
        if "body" in self._parameters and body is not bytes:
            described["bodySchema"] = schema_of(body)
        return described

    async def run(self, request: Request, segments: dict[str, str], caller: Caller, ctx: Context) -> Any:
        body, others = self._read_types()
        fields = _takes_lists(others)
        given = {
            name: values if fields[name] else values[-1] for name, values in request.query.items() if name in fields
        }
        given |= segments
        parsed = _checked("The path or query", given, others)
        arguments = {name: getattr(parsed, name) for name in given}
        offered = {"request": request, "caller": caller, "ctx": ctx}
        arguments |= {name: value for name, value in offered.items() if name in self._parameters}
        if "body" in self._parameters:
            arguments["body"] = (
                request.body if body is bytes else _checked("The body", request.json() if request.body else None, body)
            )
        return await call(self._function, **arguments)

    def _read_types(self) -> tuple[Any, Any]:
        """The body's type, and a struct of the other inputs. Read late, as a type may be defined further down."""
        if self._types is None:
            hints = get_type_hints(self._function, include_extras=True)
            fields: list[Any] = [
                (name, hints.get(name, str), *([] if parameter.default is parameter.empty else [None]))
                for name, parameter in self._parameters.items()
                if name not in _GIVEN
            ]
            self._types = hints.get("body", Any), msgspec.defstruct("Inputs", fields, kw_only=True)
        return self._types


@cache
def _takes_lists(inputs: type) -> dict[str, bool]:
    """For each input, whether it takes every value of a repeated query parameter."""
    return {
        name: any(option.get("type") == "array" for option in schema.get("anyOf", [schema]))
        for name, schema in schema_of(inputs)["properties"].items()
    }


def _checked(what: str, data: object, kind: Any) -> Any:
    try:
        return parse(data, kind)
    except InvalidError as error:
        raise InvalidError(f"{what} is not valid: {error.message}.") from None
