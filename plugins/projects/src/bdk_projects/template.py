"""What a `TemplateSpec` points at: the files that `bdk init` writes, and the questions that fill them in."""

from collections.abc import Callable, Mapping, Sequence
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
    example: str | None = None
    """An answer that matches, to show in place of the pattern."""


@frozen
class Template:
    """In the files, `{{id}}` stands for a question's answer and `{{name}}` for the project's name.

    In Python, TOML and JSON files, put it inside double quotes: the answer is escaped to suit. `init` adds
    `pyproject.toml`, `.gitignore` and `.python-version` unless the template has its own.
    """

    files: Path | Mapping[str, str] | Callable[[Mapping[str, str]], Mapping[str, str]]
    """Text by relative path, a folder of it, or a function from the answers to it. A final `.tmpl` is dropped."""
    questions: Sequence[Question] = ()
    dependencies: Sequence[str] = ()
    """Requirements of the project's own code. bdk and its packs are not among them."""
    next_steps: Sequence[str] = ()
    """What to run or do afterwards, from the project's folder."""


def read_folder(folder: Path) -> dict[str, str]:
    """A folder's files as `Template.files` takes them."""
    files = (file for file in sorted(folder.rglob("*")) if file.is_file() and file.suffix != ".pyc")
    return {file.relative_to(folder).as_posix().removesuffix(".tmpl"): file.read_text("utf-8") for file in files}
