"""Streams of events saved as NDJSON files."""

import codecs
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from bdk.errors import InvalidError
from bdk.events import Event, decode_lines, encode_lines


class Trace:
    """Saves events as they come, so that an interrupted run leaves what it saw."""

    def __init__(self) -> None:
        self.path: Path | None = None
        self._file: BinaryIO | None = None

    def open(self, path: Path, *, append: bool = False) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        flags = os.O_WRONLY | os.O_CREAT | (os.O_APPEND if append else os.O_TRUNC)
        self.path, self._file = path, os.fdopen(os.open(path, flags, 0o600), "wb")

    def show(self, events: Sequence[Event]) -> None:
        if self._file:
            with self._naming_the_file():
                self._file.write(encode_lines(events))
                self._file.flush()

    def rest(self) -> None:
        pass

    def close(self) -> None:
        if self._file:
            with self._naming_the_file():
                self._file.close()

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from None


def parse_trace(content: bytes, name: str) -> list[Event]:
    events: list[Event] = []
    for number, line in enumerate(content.removeprefix(codecs.BOM_UTF8).splitlines(), 1):
        try:
            events += decode_lines(line)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InvalidError(f"{name}:{number}: not an event ({error}). A trace is NDJSON in UTF-8.") from None
    return events
