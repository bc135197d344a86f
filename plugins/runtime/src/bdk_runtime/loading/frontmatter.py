"""Markdown with optional YAML front matter, as in skills and schedules."""

import re
from pathlib import Path
from typing import Any

from attrs import frozen

from bdk.project import ProjectBuilder
from bdk_runtime.loading.files import SourceError

MAX_FRONT_MATTER_CHARS = 16_384

_OPENING = re.compile(r"\s*^---[ \t]*$", re.MULTILINE)
_CLOSING = re.compile(r"^---[ \t]*$", re.MULTILINE)
# People write `description: Use when: ...` and `cron: */5 * * * *`, which mean one thing but are not YAML.
_UNQUOTED = re.compile(r"^([\w-]+:[ \t]+)((?=[*@`%]|.*: )[^\s\"'\[{|>#].*)$", re.MULTILINE)
# In a sentence, #ops and #12 are words. YAML would end the description there.
_DESCRIPTION = re.compile(
    r"^(description:\s*[ \t])([^\s\"'\[{|>#].*(?:\s*\n[ \t]+(?!#\s)\S.*)*)", re.MULTILINE | re.IGNORECASE
)
_KEY = re.compile(r"([\w-]+)[ \t]*:(?:\s|$)")


@frozen
class Document:
    fields: dict[str, Any]
    """The front matter, with its keys in lower case."""
    body: str
    text: str
    """The whole file."""

    def line_of(self, key: str) -> int | None:
        """The line that sets a field, for diagnostics."""
        match = re.search(rf"^{re.escape(key)}[ \t]*:", self.text, re.MULTILINE | re.IGNORECASE)
        return self.text.count("\n", 0, match.start()) + 1 if match else None


def read_document(file: Path, builder: ProjectBuilder) -> Document | None:
    """The parsed file, or `None` after reporting what is wrong with it."""
    text = builder.read_text(file)
    try:
        return None if text is None else parse(text)
    except SourceError as error:
        builder.error(error.problem, error.remedy, file, error.line)
        return None


def parse(text: str) -> Document:
    """Raises `SourceError` if the front matter is malformed."""
    opening = _OPENING.match(text)
    if opening is None:
        return Document({}, text.strip(), text)
    line = text.count("\n", 0, opening.end()) + 1
    closing = _CLOSING.search(text, opening.end())
    if closing is None:
        raise SourceError("The front matter never ends.", "Close it with a line of three dashes.", line)
    source = text[opening.end() : closing.start()]
    if len(source) > MAX_FRONT_MATTER_CHARS:
        raise SourceError(f"The front matter is over {MAX_FRONT_MATTER_CHARS} characters.", "Shorten it.", line)
    return Document(_fields(source, line), text[closing.end() :].strip(), text)


def _fields(source: str, line: int) -> dict[str, Any]:
    import yaml

    source = source.replace("\N{NO-BREAK SPACE}", " ")
    _refuse_repeats(source, line)
    source = _DESCRIPTION.sub(lambda field: _quote(field) if re.search(r"\s#\w", field[2]) else field[0], source)
    try:
        try:
            fields = yaml.safe_load(source)
        except yaml.YAMLError:
            fields = yaml.safe_load(_UNQUOTED.sub(_quote, source))
    # PyYAML raises the last two for a value that does not fit its tag, as in `!!bool maybe`.
    except (yaml.YAMLError, ValueError, RecursionError, LookupError, AttributeError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        problem = f"The front matter is not valid YAML: {cause}."
        raise SourceError(problem, "Fix it, or quote the value.", line + (mark.line if mark else 0)) from None
    if not isinstance(fields, dict | None):
        raise SourceError("The front matter has no fields.", "Write each as `name: value`.", line + 1)
    return {str(key).lower(): value for key, value in (fields or {}).items()}


def _refuse_repeats(source: str, first_line: int) -> None:
    """PyYAML would keep the last value without a word."""
    lines: dict[str, int] = {}
    for line, text in enumerate(source.lower().split("\n"), first_line):
        if (key := _KEY.match(text)) and lines.setdefault(key[1], line) != line:
            raise SourceError(f"The front matter sets {key[1]} twice.", "Keep one of the two.", line)


def _quote(match: re.Match[str]) -> str:
    key, value = match.groups()
    value = (value.partition(" #")[0] if key.lower().startswith("cron:") else value).rstrip().replace("'", "''")
    return f"{key}'{value}'"
