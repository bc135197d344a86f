"""Finding files and lines, within a time limit however bad the pattern."""

import math
import os
import stat
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

import regex
from wcmatch import glob

from bdk.errors import ToolError
from bdk_runtime.workspace.access import pieces
from bdk_runtime.workspace.confined import FOLDER_FLAGS, MAX_DEPTH, Confined, open_file

SECONDS = 10.0
MAX_PATTERN_CHARS = 1000
MAX_UNROLLED = 200_000
SHOWN_CHARS = 300

_GLOB_FLAGS = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.FORCEUNIX


class Search:
    """Raises `TimeoutError` once time is up or the call is cancelled."""

    def __init__(self, workspace: Confined, path: str, cancelled: threading.Event) -> None:
        self._workspace = workspace
        self._path = path
        self._shown = "".join(f"{part}/" for part in workspace.parts(path))
        self._cancelled = cancelled
        self._deadline = time.monotonic() + SECONDS

    def files(self, pattern: str) -> Iterator[str]:
        wanted = self._glob(pattern, _GLOB_FLAGS)
        with self._workspace.locate(self._path) as (parent, name):
            for _, _, path in self._walk(parent, name):
                if wanted(path):
                    yield self._shown + path

    def lines(self, pattern: str, include: str, ignore_case: bool) -> Iterator[str]:
        expression = _compile(pattern, regex.IGNORECASE if ignore_case else 0)
        wanted = self._glob(include or "**", _GLOB_FLAGS | glob.MATCHBASE)
        with self._workspace.locate(self._path) as (parent, start):
            if not stat.S_ISDIR(os.stat(start, dir_fd=parent, follow_symlinks=False).st_mode):
                yield from self._matches(expression, parent, start, self._shown.rstrip("/"))
                return
            for folder, name, path in self._walk(parent, start):
                try:
                    if wanted(path):
                        yield from self._matches(expression, folder, name, self._shown + path)
                except TimeoutError:
                    raise
                except OSError:  # Links, binaries and the like have no lines.
                    continue

    def _matches(self, expression: "regex.Pattern[str]", folder: int, name: str, shown: str) -> Iterator[str]:
        with open_file(folder, name) as file:
            for number, column, text in pieces(file):
                if match := self._find(expression, text):
                    if column == 1 and len(text) <= SHOWN_CHARS:
                        yield f"{shown}:{number}:{text}"
                    else:
                        start = max(0, match.start() - SHOWN_CHARS // 3)
                        yield f"{shown}:{number}:[from column {column + start}] {text[start : start + SHOWN_CHARS]}…"

    def _walk(self, parent: int, name: str, prefix: str = "") -> Iterator[tuple[int, str, str]]:
        """What is not a folder, in name order: its open folder, its name and its path. Links are not followed."""
        folder = os.open(name, FOLDER_FLAGS, dir_fd=parent)
        try:
            with closing(os.scandir(folder)) as scan:
                entries = sorted((entry.name, entry.is_dir(follow_symlinks=False)) for entry in scan)
            for child, is_folder in entries:
                self._time_left()
                if not is_folder:
                    yield folder, child, prefix + child
                elif child != ".git" and prefix.count("/") < MAX_DEPTH:
                    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                        yield from self._walk(folder, child, f"{prefix}{child}/")
        finally:
            os.close(folder)

    def _glob(self, pattern: str, flags: int) -> Callable[[str], bool]:
        _check_length(pattern)
        parts = self._workspace.parts(pattern)
        if ".." in parts:
            raise ToolError("A pattern cannot hold '..'.")
        try:
            sources, _ = glob.translate("/".join(parts), flags=flags, limit=100)
        except Exception as error:  # wcmatch does not export its exceptions.
            raise ToolError(f"The glob pattern cannot be used: {error}.") from None
        expressions = [regex.compile(source, cache_pattern=False) for source in sources]
        return lambda path: any(self._find(expression, path) for expression in expressions)

    def _find(self, expression: "regex.Pattern[str]", text: str) -> "regex.Match[str] | None":
        # Giving up the GIL for every line is slow, and keeping it through a long match would stall the server.
        left = self._time_left()
        try:
            return expression.search(text, concurrent=False, timeout=0.005)
        except TimeoutError:
            return expression.search(text, concurrent=True, timeout=left)

    def _time_left(self) -> float:
        left = self._deadline - time.monotonic()
        if left <= 0 or self._cancelled.is_set():
            raise TimeoutError
        return left


def _check_length(pattern: str) -> None:
    if len(pattern) > MAX_PATTERN_CHARS:
        raise ToolError(f"A pattern has at most {MAX_PATTERN_CHARS:,} characters.")


def _compile(pattern: str, flags: int) -> "regex.Pattern[str]":
    _check_length(pattern)
    # The compiler writes out a repeat's minimum count, with no time limit. This bounds the size from above.
    squeezed = "".join(pattern.split())
    groups = math.prod(int(count or 1) + 1 for count in regex.findall(r"\)(?:\{([0-9]+)|\+)", squeezed))
    singles = sum(int(count) for count in regex.findall(r"(?<!\))\{([0-9]+)", squeezed))
    if groups * (singles + len(pattern)) > MAX_UNROLLED:
        raise ToolError("The pattern repeats too much. Use smaller counts, or *.")
    try:
        return regex.compile(pattern, flags, cache_pattern=False)
    except (regex.error, RecursionError, ValueError) as error:
        raise ToolError(f"The pattern is not a valid regular expression: {error}.") from None
