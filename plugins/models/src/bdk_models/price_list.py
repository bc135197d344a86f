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
_END_OF_MODELS = "\n        ]"
_LITERAL = re.compile(r"(\w+)='([^']*)'")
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
        self._providers = {_field(text, "id"): text for text in source.split(_PROVIDER)[1:]}

    @classmethod
    def installed(cls) -> "PriceList":
        spec = find_spec("genai_prices")
        try:
            return cls(Path((spec and spec.origin) or "").with_name("data.py").read_text(encoding="utf-8"))
        except (OSError, ValueError) as error:
            raise UnreadableError from error

    def provider_at(self, url: str) -> str | None:
        for provider, text in self._providers.items():
            if re.match(_field(text, "api_pattern") or "(?!)", url):
                return str(provider)
        return None

    def find(self, provider: str, model: str) -> Entry | None:
        """A provider may borrow another's prices, but not its variants."""
        if _MODEL not in self._providers.get(provider, ""):
            raise UnreadableError(provider)
        fallbacks = _field(self._providers[provider], "fallback_model_providers") or []
        for name in dict.fromkeys([model.lower(), _with_dashed_date(model.lower())]):
            for owner in (provider, *fallbacks):
                if entry := _first_match(self._providers.get(owner, ""), name):
                    return entry if owner == provider else {**entry, "price_variants": None}
        return None


def _with_dashed_date(name: str) -> str:
    def dashed(match: re.Match[str]) -> str:
        try:
            return f"-{date.fromisoformat(match[1])}"
        except ValueError:
            return match[0]

    return re.sub(r"-(20\d{6})(?=-|:|$)", dashed, name)


def _first_match(provider: str, name: str) -> Entry | None:
    for text in provider.split(_MODEL)[1:]:
        clause = _field_source(text, "match", 16)  # not found in an entry that is written on one line
        if clause is None or (_could_match(clause, name) and _matches(_parse(clause), name)):
            entry: Entry = _parse(_MODEL.strip() + text.partition(_END_OF_MODELS)[0])
            if _matches(entry.get("match", {}), name):
                return entry
    return None


def _could_match(clause: str, name: str) -> bool:
    """Spares most parsing: a clause can match only a name that holds its text, or the plain start of its pattern."""
    literals = _LITERAL.findall(clause.lower())
    return (
        len(literals) * 2 != clause.count("'")
        or '"' in clause
        or any((_plain_start(text) if keyword == "regex" else text) in name for keyword, text in literals)
    )


def _plain_start(pattern: str) -> str:
    found = re.match(r"\^([a-z0-9/-]*)(?![?*{])[^|]*$", pattern)
    return found[1] if found else ""


def _matches(clause: Entry, name: str) -> bool:
    for keyword in clause.keys() & _CLAUSES.keys():
        return _CLAUSES[keyword](name, clause[keyword])
    raise UnreadableError(clause)


def _field_source(text: str, name: str, indent: int) -> str | None:
    """A keyword's value runs on through deeper lines, and through closing brackets at its own depth."""
    found = re.search(rf"\n {{{indent}}}{name}=(.*(?:\n {{{indent}}}[ )\]].*)*)", text)
    return found[1] if found else None


def _field(provider: str, name: str) -> Any:
    return _parse(_field_source(provider, name, 8) or "None")


def _parse(source: str) -> Any:
    try:
        return _value(ast.parse(source.removesuffix(","), mode="eval").body)
    except (SyntaxError, TypeError, ValueError) as error:
        raise UnreadableError from error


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
