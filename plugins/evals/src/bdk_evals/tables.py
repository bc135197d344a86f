"""Reads tables of cases."""

import csv
import io
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from bdk.errors import InvalidError

MAX_TABLE_BYTES = 64 * 2**20
_DELIMITERS = ",;\t|"


def _folded(name: object) -> str:
    return "_".join(str(name).casefold().replace("-", " ").split())


class Row(dict[str, Any]):
    """Columns are found whatever their letter case, and with spaces or hyphens for underscores."""

    def __missing__(self, name: str) -> Any:
        for column, value in self.items():
            if _folded(column) == _folded(name):
                return value
        raise KeyError(f"The table has no column {name!r}. It has: {', '.join(map(str, self))}.")

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or _folded(name) in map(_folded, self)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401 - this is `get`


def as_rows(items: Iterable[object]) -> list[Row]:
    rows = []
    for number, item in enumerate(items, 1):
        if not isinstance(item, Mapping):
            raise InvalidError(f"Row {number} has no named columns: it is of type {type(item).__name__}.")
        rows.append(Row(item))
    if not rows:
        raise InvalidError("The table has no rows.")
    return rows


def read_table(file: Path) -> list[Row]:
    if (read := _READERS.get(file.suffix.lower())) is None:
        raise InvalidError(f"{file.name} is not a table. Use one of: {', '.join(_READERS)}.")
    if file.stat().st_size > MAX_TABLE_BYTES:
        raise InvalidError(f"{file.name} is larger than {MAX_TABLE_BYTES // 2**20} MiB. Split it.")
    try:
        text = file.read_text("utf-8-sig")
        if "\0" in text:
            raise UnicodeError
        return as_rows(read(text))
    except UnicodeError:
        raise InvalidError(f"{file.name} is not UTF-8. Save it as UTF-8.") from None
    except (InvalidError, ValueError, RecursionError) as error:
        raise InvalidError(f"{file.name}: {' '.join(str(error).split())}") from None


def _listed(data: object) -> list[Any]:
    """The rows may be wrapped, as in `{"cases": [...]}`."""
    if isinstance(data, dict) and len(data) == 1:
        (data,) = data.values()
    if not isinstance(data, list):
        raise InvalidError("The file must hold a list of rows.")
    return data


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise InvalidError(f"An object has the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} twice.")
    return fields


_decode = json.JSONDecoder(object_pairs_hook=_object).decode


def _read_json(text: str) -> list[Any]:
    try:
        return _listed(_decode(text))
    except json.JSONDecodeError as error:
        raise InvalidError(f"Line {error.lineno}, column {error.colno} is not JSON: {error.msg}.") from None


def _read_lines(text: str) -> Iterable[object]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                yield _decode(line)
            except json.JSONDecodeError as error:
                raise InvalidError(f"Line {number} is not JSON: {error.msg}.") from None


def _read_yaml(text: str) -> list[Any]:
    import yaml

    class Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
        """Keeps an expected `no`, `12:30`, `0123` or `2027-01-03` as it was typed."""

        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            keys = [key.value for key, _ in node.value if isinstance(key.value, str)] if node.id == "mapping" else []
            if len(set(keys)) < len(keys):  # A row that lost its dash would replace the one before.
                raise InvalidError(f"The block at line {node.start_mark.line + 1} has a key twice. Is a dash missing?")
            return super().construct_mapping(node, deep)

    def as_json_would(loader: Any, node: Any) -> Any:
        typed = loader.construct_scalar(node)
        try:
            return json.loads(typed.lower())
        except ValueError:
            return typed

    for kind in ("bool", "int", "float", "timestamp"):
        Loader.add_constructor(f"tag:yaml.org,2002:{kind}", as_json_would)
    try:
        documents = [each for each in yaml.load_all(text, Loader) if each is not None]
    except yaml.YAMLError as error:
        raise InvalidError(str(error)) from None
    return _listed(documents[0]) if len(documents) == 1 else documents


def _read_csv(text: str) -> Iterable[object]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TABLE_BYTES))
    first = next((line for line in text.split("\n") if line.strip(_DELIMITERS + ' "')), "")
    delimiter = max(_DELIMITERS, key=lambda each: len(next(csv.reader([first], delimiter=each), [])))
    if first.lower().startswith("sep=") and len(first) == len("sep=;"):  # Excel's hint.
        text, delimiter = text.replace(first, "", 1), first[-1]
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    header: list[str] = []
    try:
        for cells in ([cell.strip() for cell in line] for line in reader):
            if not any(cells):
                continue
            if header:
                yield _row(header, cells, reader.line_num)
                continue
            header = cells
            names = [_folded(name) for name in header if name]
            if len(set(names)) < len(names):
                raise InvalidError(f"Line {reader.line_num} names a column twice.")
    except csv.Error as error:
        raise InvalidError(f"Line {reader.line_num} has a quote that is not closed or not doubled: {error}.") from None


def _row(header: list[str], cells: list[str], line: int) -> dict[str, str]:
    if any(cells[len(header) :]) or any(cell and not name for name, cell in zip(header, cells, strict=False)):
        raise InvalidError(
            f"Line {line} has a value in a column with no name. "
            "The first line must name every column, and a value with the delimiter in it needs quotes."
        )
    if any(header[len(cells) :]):
        raise InvalidError(f"Line {line} has {len(cells)} of the header's {len(header)} columns.")
    return {name: cell for name, cell in zip(header, cells, strict=False) if name}


_READERS = {
    ".csv": _read_csv,
    ".tsv": _read_csv,
    ".json": _read_json,
    ".jsonl": _read_lines,
    ".ndjson": _read_lines,
    ".yaml": _read_yaml,
    ".yml": _read_yaml,
}
