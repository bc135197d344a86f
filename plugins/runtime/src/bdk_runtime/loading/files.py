"""Reads what authors write."""

from pathlib import Path

from bdk.errors import InvalidError, TooLargeError

MAX_TEXT_BYTES = 4 * 1024 * 1024


class SourceError(InvalidError):
    """A mistake at a known line of an author's file."""

    def __init__(self, problem: str, remedy: str, line: int | None = None) -> None:
        super().__init__(f"{problem} {remedy}")
        self.problem = problem
        self.remedy = remedy
        self.line = line


def read_text(file: Path) -> str:
    """UTF-8 text without a BOM and with plain newlines. Raises `InvalidError` if `file` is not that."""
    try:
        if file.stat().st_size > MAX_TEXT_BYTES:
            raise TooLargeError(f"{file.name} is larger than {MAX_TEXT_BYTES // 1024**2} MiB. Split or shorten it.")
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SourceError(f"{file.name} is not UTF-8 text.", "Save it as UTF-8.", line) from None
    except OSError as error:
        raise SourceError(f"Cannot read {file.name}: {error.strerror}.", "Check it and its permissions.") from None


def entries(folder: Path) -> list[Path]:
    """What is in `folder`, in name order, without hidden and `_private` entries and editors' leftovers."""
    shown = (entry for entry in folder.iterdir() if entry.name[0] not in "._#" and not entry.name.endswith("~"))
    return sorted(shown, key=lambda entry: (entry.name.casefold(), entry.name))


def is_markdown(file: Path) -> bool:
    return file.suffix.lower() == ".md" and not file.is_dir()


def is_readme(file: Path) -> bool:
    return file.stem.lower() in ("readme", "license", "changelog") and not file.is_dir()


def first_line(markdown: str) -> str:
    """The first line with words in it, for what has no description."""
    return next(filter(None, (line.strip("# \t") for line in markdown.splitlines())), "")
