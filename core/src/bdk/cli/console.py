"""Where a command writes: data to stdout, everything else to stderr."""

import os
import sys
from typing import BinaryIO, Literal

from bdk.text import printable

Level = Literal["debug", "info", "warning", "error"]


class OutputClosedError(BaseException):
    """Whoever read stdout has left. Like a cancellation, it is not a failure for a command to handle."""


class Console:
    """Text is written as it is, without markup, except that control characters are shown as escapes."""

    def __init__(self, stdout: BinaryIO) -> None:
        self.stdout = stdout
        """The process's real stdout, for bytes and protocols. While a command runs, `sys.stdout` leads to stderr."""
        self.quiet = False
        self.verbose = False
        self.jsonl = False
        self.no_color = bool(os.environ.get("NO_COLOR")) or os.environ.get("TERM") == "dumb"
        self.interactive = os.isatty(0)
        """Whether a person can answer a question."""
        self.reserved = False
        """Whether stdout is kept for an envelope, so that `write` must go to stderr."""

    @property
    def is_terminal(self) -> bool:
        return self.stdout.isatty()

    @property
    def color(self) -> bool:
        """Whether stdout may carry colour."""
        return self.is_terminal and not self.no_color

    def write(self, text: str) -> None:
        """Data, at once and with no newline added."""
        if self.reserved:
            self.progress(text)
        else:
            self.write_bytes(printable(text).encode())

    def line(self, text: str = "") -> None:
        """A line of data."""
        self.write(text + "\n")

    def json_line(self, data: object) -> None:
        """Plain JSON data as one line of NDJSON."""
        import json

        self.line(json.dumps(data, ensure_ascii=False, separators=(",", ":")))

    def write_bytes(self, data: bytes) -> None:
        """Data, unchecked: not for other people's text on a terminal."""
        try:
            self.stdout.write(data)
            self.stdout.flush()
        except BrokenPipeError:
            raise OutputClosedError from None

    def progress(self, text: str) -> None:
        """A piece of live text on stderr, with no newline added. `--quiet` hides it."""
        if self.jsonl:
            self.note(text)
        elif not self.quiet:
            _to_stderr(text)

    def debug(self, message: str) -> None:
        """A line on stderr that only `--verbose` shows."""
        if self.verbose:
            self.log("debug", message)

    def note(self, message: str) -> None:
        """A line on stderr that `--quiet` hides."""
        if not self.quiet:
            self.log("info", message)

    def warn(self, message: str) -> None:
        self.log("warning", message)

    def error(self, message: str) -> None:
        self.log("error", message)

    def log(self, level: Level, message: str, **fields: object) -> None:
        """A line on stderr. Only `--log-format jsonl` shows `fields`."""
        if level != "info":
            from bdk.redaction import without_secrets

            message = without_secrets(message)
        if self.jsonl:
            import json
            from datetime import UTC, datetime

            at = datetime.now(UTC).isoformat(timespec="milliseconds")
            message = json.dumps({"at": at, "level": level, "message": message, **fields}, ensure_ascii=False)
        elif level != "info":
            message = f"{level}: {message}"
        _to_stderr(message + "\n")


def _to_stderr(text: str) -> None:
    try:
        sys.stderr.write(printable(text))
        sys.stderr.flush()
    except OSError:
        pass  # Nobody is listening, which is no reason to stop the work.


def take_stdout() -> BinaryIO:
    """Return the real stdout and point descriptor 1 at stderr, so that a stray `print` cannot corrupt data."""
    real = os.fdopen(os.dup(1), "wb")
    # First, because it asks a file for its position, which a pipe in the file's place could not give.
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]
    os.dup2(2, 1)
    return real
