"""A function's parameters as a JSON Schema, and JSON as its arguments."""

import inspect
from collections.abc import Callable
from enum import Enum
from functools import partial
from types import SimpleNamespace
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import msgspec

from bdk.context import Context
from bdk.errors import InvalidError
from bdk.schema import parse, schema_of

_TYPES_REMEDY = "Use JSON types, enums, or attrs, dataclass or pydantic classes."


class Signature:
    """Raises `InvalidError` if JSON cannot fill the parameters of `function`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.context_names: list[str] = []
        self._wrapped: set[str] = set()
        self._null_means_default: set[str] = set()
        target = inspect.unwrap(function.func if isinstance(function, partial) else function)
        scope = getattr(target, "__globals__", None) or getattr(inspect.getmodule(target), "__dict__", {})
        fields: list[Any] = []
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise InvalidError(f"{parameter} cannot be passed by name. List each parameter, without * or /.")
            hint = _hint(parameter, scope)
            if hint in (Context, Context | None):
                self.context_names.append(name)
            else:
                fields.append((name, self._with_notes(name, hint), _default(parameter)))
                if parameter.default is not parameter.empty and not _takes_null(hint):
                    self._null_means_default.add(name)
        try:
            self._struct = msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)
            self.schema = schema_of(self._struct)
        except Exception as error:  # Whatever the author's types raise, and pydantic has errors of its own.
            raise InvalidError(f"{str(error).rstrip('.')}. {_TYPES_REMEDY}") from None

    def parse(self, given: dict[str, Any]) -> dict[str, Any]:
        """Typed arguments. Those left out stay out, so that the function applies its own defaults."""
        # Models often send null for a parameter that they do not mean to set.
        given = {key: value for key, value in given.items() if value is not None or key not in self._null_means_default}
        parsed = parse(given, self._struct)
        return {key: getattr(parsed, key).root if key in self._wrapped else getattr(parsed, key) for key in given}

    def _with_notes(self, name: str, hint: Any) -> Any:
        """`hint` in a form where a description or a pydantic constraint in `Annotated` has its effect."""
        notes = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
        if description := next((note for note in notes if isinstance(note, str)), None):
            return Annotated[self._for_pydantic(name, hint), msgspec.Meta(description=description)]
        return self._for_pydantic(name, hint)

    def _for_pydantic(self, name: str, hint: Any) -> Any:
        if not _needs_pydantic(hint):
            return hint
        from pydantic import RootModel

        self._wrapped.add(name)
        return RootModel[hint]


def _hint(parameter: inspect.Parameter, scope: dict[str, Any]) -> Any:
    """Resolved alone, since the return type or `Context` may be imported only for type checkers."""
    if parameter.annotation is parameter.empty:
        return Context if parameter.name == "ctx" else Any
    holder = SimpleNamespace(__annotations__={"hint": parameter.annotation})
    try:
        return get_type_hints(holder, scope, {"Context": scope.get("Context", Context)}, include_extras=True)["hint"]
    except (NameError, AttributeError, SyntaxError, TypeError) as error:
        raise InvalidError(f"{parameter.name}: {error}. Import its type at the top of the file.") from None


def _default(parameter: inspect.Parameter) -> Any:
    if parameter.default is parameter.empty:
        return msgspec.NODEFAULT
    if type(parameter.default).__module__ == "pydantic.fields":
        raise InvalidError(f"{parameter.name} has Field() as its default. Write Annotated[TYPE, Field(...)] instead.")
    if isinstance(parameter.default, str | int | float | Enum | None):
        return parameter.default
    # The schema only needs to know that there is a default.
    return msgspec.field(default_factory=lambda: None)


def _takes_null(hint: Any) -> bool:
    if get_origin(hint) is Annotated:
        return _takes_null(get_args(hint)[0])
    return hint is Any or type(None) in get_args(hint) or None in get_args(hint)


def _needs_pydantic(hint: Any) -> bool:
    """Whether `hint` holds pydantic's own constraints or types, or several of its models, as a union does."""
    module = (hint if isinstance(hint, type) else type(hint)).__module__
    if module.partition(".")[0] in ("pydantic", "pydantic_core", "annotated_types"):
        return True
    members = get_args(hint)
    return any(map(_needs_pydantic, members)) or sum(hasattr(member, "model_validate") for member in members) > 1
