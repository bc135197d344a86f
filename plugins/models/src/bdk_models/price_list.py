"""Finds one model's entry in genai-prices' data without importing the library, which takes longer than a turn.

The data is a generated Python file of nested constructor calls. It is read as text, and only the entries that could
match are parsed; nothing in it is run. Whatever is not understood raises `UnreadableError`.
"""

import ast
import re
from collections.abc import Callable
from datetime import UTC, date, time
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path
from typing import Any

Entry = dict[str, Any]
"""A constructor's keywords, with its name under `kind`."""

_PROVIDER = "\n    Provider("
_MODEL = "\n            ModelInfo("
_CONSTRUCTORS: dict[str, Callable[..., Any]] = {"Decimal": Decimal, "datetime.date": date, "datetime.time": time}
_CLAUSES: dict[str, Callable[[str, Any], bool]] = {
    "equals": lambda name, text: name == text.lower(),
    "starts_with": lambda name, text: name.startswith(text.lower()),
    "ends_with": lambda name, text: name.endswith(text.lower()),
    "contains": lambda name, text: text.lower() in name,
    "regex": lambda name, pattern: re.search(pattern, name) is not None,
    "or_": lambda name, clauses: any(_matches(clause, name) for clause in clauses),
    "and_": lambda name, clauses: all(_matches(clause, name) for clause in clauses),
}


class UnreadableError(Exception):
    """The library's data has a form that this module does not know."""


class PriceList:
    def __init__(self, source: str) -> None:
        self._providers = {_field(text, "id", 8): text for text in source.split(_PROVIDER)[1:]}

    @classmethod
    def installed(cls) -> "PriceList":
        spec = find_spec("genai_prices")
        try:
            return cls(Path((spec and spec.origin) or "").with_name("data.py").read_text(encoding="utf-8"))
        except (OSError, ValueError) as error:
            raise UnreadableError from error

    def provider_at(self, url: str) -> str | None:
        for provider, text in self._providers.items():
            if re.match(_field(text, "api_pattern", 8) or "(?!)", url):
                return str(provider)
        return None

    def find(self, provider: str, model: str) -> Entry | None:
        """The model's `prices`, and its `price_variants` if the provider is the one that lists it."""
        if _MODEL not in self._providers.get(provider, ""):
            raise UnreadableError(provider)
        fallbacks = _field(self._providers[provider], "fallback_model_providers", 8) or []
        for name in dict.fromkeys([model.lower(), _with_dashed_date(model.lower())]):
            for owner in (provider, *fallbacks):
                for text in self._providers.get(owner, "").split(_MODEL)[1:]:
                    if _could_match(text, name) and _matches(_field(text, "match", 16) or {}, name):
                        variants = _field(text, "price_variants", 16) if owner == provider else None
                        return {"prices": _field(text, "prices", 16), "price_variants": variants or []}
        return None


def _with_dashed_date(name: str) -> str:
    def dashed(match: re.Match[str]) -> str:
        try:
            return f"-{date.fromisoformat(match[1])}"
        except ValueError:
            return match[0]

    return re.sub(r"-(20\d{6})(?=-|:|$)", dashed, name)


def _could_match(entry: str, name: str) -> bool:
    """A quick test that spares parsing: a plain clause can match only a name that holds its text."""
    clause = (_field_source(entry, "match", 16) or "").lower()
    texts = clause.split("'")[1::2]
    return not texts or "regex" in clause or any(text in name for text in texts)


def _matches(clause: Entry, name: str) -> bool:
    for keyword in clause.keys() & _CLAUSES.keys():
        return _CLAUSES[keyword](name, clause[keyword])
    raise UnreadableError(clause)


def _field_source(text: str, name: str, indent: int) -> str | None:
    """A keyword's value runs on through deeper lines, and through closing brackets at its own depth."""
    found = re.search(rf"\n {{{indent}}}{name}=(.*(?:\n {{{indent}}}[ )\]].*)*)", text)
    return found[1].removesuffix(",") if found else None


def _field(text: str, name: str, indent: int) -> Any:
    source = _field_source(text, name, indent)
    try:
        return _value(ast.parse(source, mode="eval").body) if source else None
    except (SyntaxError, TypeError, ValueError) as error:
        raise UnreadableError(name) from error


def _value(node: ast.expr) -> Any:
    match node:
        case ast.List(items):
            return [_value(item) for item in items]
        case ast.Attribute(attr="UTC" | "utc"):
            return UTC
        case ast.Call(function, arguments, keywords):
            kind = ast.unparse(function)
            values = {str(keyword.arg): _value(keyword.value) for keyword in keywords}
            if kind in _CONSTRUCTORS:
                return _CONSTRUCTORS[kind](*map(_value, arguments), **values)
            return {"kind": kind, **values}
    return ast.literal_eval(node)
