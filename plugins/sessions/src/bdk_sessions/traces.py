"""Streams of events saved as NDJSON files."""

import codecs
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from bdk.errors import InvalidError, describe
from bdk.events import Event, decode_lines, encode_lines
from bdk.trajectory import Trajectory, Turns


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


def read_trajectory(lines: Iterable[bytes], name: str) -> Trajectory:
    turns = Turns()
    for number, line in enumerate(lines, 1):
        try:
            events = decode_lines(line.removeprefix(codecs.BOM_UTF8))
            if not all(isinstance(event.data.get("text", ""), str) for event in events):
                raise TypeError("its text is not a string")
            turns.add(events)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InvalidError(f"{name}:{number}: not an event ({error}). A trace is NDJSON in UTF-8.") from None
        except (KeyError, TypeError, OverflowError, InvalidError) as error:
            raise InvalidError(f"{name}:{number}: the event lacks the data of its type ({describe(error)}).") from None
    return turns.trajectory()
