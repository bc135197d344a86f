"""Reads unified diffs, and pages them for a model."""

import codecs
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from bdk.text import printable
from bdk_scm.model import ChangedFile, Changes

PAGE_CHARS = 24_000
WITHHELD = "binary or too large"

_HUNK = re.compile(r"@@ -(\d{1,12})(?:,\d+)? \+(\d{1,12})(?:,\d+)? @@")


class DiffLine(NamedTuple):
    old: int | None
    new: int | None
    text: str
    """With its leading `+`, `-` or space. A hunk's header has neither number."""


def diff_lines(patch: str) -> Iterator[DiffLine]:
    old = new = 0
    for text in patch.removesuffix("\n").split("\n") if patch else ():
        if hunk := _HUNK.match(text):
            old, new = int(hunk[1]), int(hunk[2])
        in_old, in_new = text[:1] in ("-", " ", ""), text[:1] in ("+", " ", "")
        yield DiffLine(old if in_old else None, new if in_new else None, text)
        old, new = old + in_old, new + in_new


def counts(patch: str | None) -> dict[str, int]:
    """The `additions` and `deletions` of a `ChangedFile`."""
    text = "\n" + (patch or "")
    return {"additions": text.count("\n+"), "deletions": text.count("\n-")}


def split_diff(diff: str) -> list[ChangedFile]:
    """The files of a whole `git diff`, with git's `a/` and `b/` or Bitbucket Data Center's `src://` and `dst://`."""
    files = []
    for section in re.split(r"^diff --git ", diff, flags=re.MULTILINE)[1:]:
        header, found, hunks = section.partition("\n@@ ")
        names, *lines = header.split("\n")
        facts = dict(re.findall(r"^(rename from|rename to|copy to|\+\+\+) (.*)", header, re.MULTILINE))
        status: Literal["added", "modified", "removed", "renamed"] = "modified"
        if "rename to" in facts:
            status = "renamed"
        elif "copy to" in facts or any(line.startswith(("new file", "--- /dev/null")) for line in lines):
            status = "added"
        elif any(line.startswith(("deleted file", "+++ /dev/null")) for line in lines):
            status = "removed"
        if moved := facts.get("rename to") or facts.get("copy to"):
            path = _unquoted(moved)
        else:
            # Unless the file moved, the header holds its name twice.
            named = facts.get("+++", "/dev/null")
            path = _unquoted(names[len(names) // 2 + 1 :] if named == "/dev/null" else named)
            path = re.sub(r"^(b/|dst://)", "", path)
        binary = any(line.startswith(("Binary files", "GIT binary patch")) for line in lines)
        patch = None if binary else f"@@ {hunks}".removesuffix("\n") if found else ""
        old_path = _unquoted(facts["rename from"]) if "rename from" in facts else None
        files.append(ChangedFile(path=path, status=status, old_path=old_path, patch=patch, **counts(patch)))
    return files


def _unquoted(name: str) -> str:
    name = name.removesuffix("\t")
    if not name.startswith('"'):
        return name
    unescaped = codecs.decode(name[1:-1].encode(), "unicode_escape", "replace")
    return unescaped.encode("latin-1", "replace").decode(errors="replace")


class Page(NamedTuple):
    text: str
    paths: list[str]


class Diff:
    def __init__(self, changes: Changes) -> None:
        self.changes = changes
        self.pages = diff_pages(changes.files)
        self._files: dict[str, list[Page]] = {}

    def pages_of(self, path: str | None) -> list[Page]:
        """One file's, or with `None` all."""
        if path is not None and path not in self._files:
            self._files = {path: diff_pages([file for file in self.changes.files if file.path == path])}
        return self.pages if path is None else self._files[path]


def shown_path(path: str) -> str:
    """On one line, so that a file's name cannot pass for another file."""
    return printable(path).replace("\n", "\\n")


def diff_pages(files: list[ChangedFile]) -> list[Page]:
    """Every patch, with line numbers in the margin. A file that does not fit goes on under a repeated heading."""
    pages: list[tuple[list[str], list[str]]] = []
    size = PAGE_CHARS
    for file in files:
        origin = f" from {shown_path(file.old_path)}" if file.old_path else ""
        heading = f"=== {shown_path(file.path)} ({file.status}{origin}{f', {WITHHELD}' if file.patch is None else ''})"
        for index, row in enumerate([heading, *_rows(file.patch or "")]):
            if size + len(row) >= PAGE_CHARS:
                pages.append(([f"{heading}, continued"], [file.path]) if index else ([], []))
                size = 0
            pages[-1][0].append(row)
            size += len(row) + 1
            if not index:
                pages[-1][1].append(file.path)
    return [Page("\n".join(rows), paths) for rows, paths in pages]


def _rows(patch: str) -> Iterator[str]:
    for line in diff_lines(patch):
        row = f"{line.new or line.old} {line.text}" if line.new or line.old else line.text
        if len(row) <= PAGE_CHARS // 2:
            yield row
        else:
            yield from (row[start : start + PAGE_CHARS // 2] for start in range(0, len(row), PAGE_CHARS // 2))
