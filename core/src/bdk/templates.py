"""What a `TemplateSpec` points at: the files that `bdk init` writes, and the questions that fill them in."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from attrs import frozen


@frozen
class Question:
    """Asked on a terminal, or answered with `--var id=value`. Without a `default`, it must be answered."""

    id: str
    prompt: str
    default: str | None = None
    choices: Sequence[str] = ()
    pattern: str | None = None
    """A regular expression that the whole answer must match."""


@frozen
class Template:
    """In the files, `{{id}}` stands for a question's answer and `{{name}}` for the project's name.

    In Python, TOML and JSON files, put it inside double quotes: the answer is escaped to suit. `init` adds
    `pyproject.toml`, `.gitignore` and `.python-version` unless the template has its own.
    """

    files: Path | Mapping[str, str]
    """Text by relative path, or a folder of it. A final `.tmpl` is dropped from a file's name."""
    questions: Sequence[Question] = ()
    dependencies: Sequence[str] = ()
    """Requirements of the project's own code. bdk and its packs are not among them."""
    next_steps: Sequence[str] = ()
    """What to run or do afterwards, from the project's folder."""
