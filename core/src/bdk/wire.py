"""attrs values to and from the camelCase JSON of the HTTP API and the commands."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

import attrs
import cattrs
from cattrs.cols import list_structure_factory, mapping_structure_factory
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from bdk.errors import InvalidError
from bdk.text import camel as camel

T = TypeVar("T")

_converter = cattrs.Converter(unstruct_collection_overrides={tuple: list, set: sorted, frozenset: sorted})


def to_json(value: object) -> Any:
    """Plain dicts and lists, ready to encode."""
    return _converter.unstructure(value)


def from_json(data: object, kind: type[T]) -> T:
    """Check `data` against `kind`. Unknown keys are ignored; nothing is coerced to text or truth."""
    try:
        return _converter.structure(data, kind)
    except (cattrs.BaseValidationError, TypeError, ValueError) as error:
        faults = cattrs.transform_error(error, format_exception=_explain)[:5]
        raise InvalidError("; ".join(map(_with_wire_names, faults))) from None


def _with_wire_names(fault: str) -> str:
    """cattrs ends a fault with a path of Python names, such as `@ $.workspace_files['a_b']`."""
    reason, at, path = fault.rpartition(" @ $")
    return reason + at + re.sub(r"(\[.*?\])|\w+", lambda part: part[1] or camel(part[0]), path)


def _explain(error: BaseException, kind: type | None) -> str:
    return "required field missing" if isinstance(error, KeyError) else str(error)


def _renames(kind: type) -> dict[str, Any]:
    return {field.name: override(rename=camel(field.name)) for field in attrs.fields(kind)}


def _require(value: object, *kinds: type) -> Any:
    if type(value) not in kinds:
        raise TypeError(f"expected {kinds[0].__name__}, got {type(value).__name__}")
    return value


def _structure_object(kind: type) -> Callable[[Any, Any], Any]:
    structure: Callable[[Any, Any], Any] = make_dict_structure_fn(kind, _converter, **_renames(kind))
    # `wraps` keeps the renames, by which cattrs tells the members of a union apart.
    return wraps(structure)(lambda value, _: structure(_require(value, dict), kind))


def _is_collection(kind: Any) -> bool:
    return get_origin(kind) in (list, Sequence, dict, Mapping) or (get_origin(kind) is tuple and ... in get_args(kind))


def _structure_collection(kind: Any) -> Callable[[Any, Any], Any]:
    """cattrs alone takes whatever it can iterate, so that `"ab"` would pass for `["a", "b"]`."""
    if get_origin(kind) in (dict, Mapping):
        entries = mapping_structure_factory(kind, _converter)
        return lambda value, _: entries(_require(value, dict), kind)
    items, make = list_structure_factory(kind, _converter), tuple if get_origin(kind) is tuple else list
    return lambda value, _: make(items(_require(value, list, tuple), kind))


_converter.register_unstructure_hook_factory(
    attrs.has, lambda kind: make_dict_unstructure_fn(kind, _converter, **_renames(kind))
)
_converter.register_structure_hook_factory(attrs.has, _structure_object)
_converter.register_structure_hook_factory(_is_collection, _structure_collection)
for _scalar in (str, bool, int):
    _converter.register_structure_hook(_scalar, _require)
_converter.register_structure_hook(float, lambda value, _: float(_require(value, float, int)))
_converter.register_unstructure_hook(datetime, datetime.isoformat)
_converter.register_structure_hook(datetime, lambda value, _: datetime.fromisoformat(_require(value, str)))
_converter.register_unstructure_hook(Path, str)
