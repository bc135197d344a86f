"""Tells the user, on stderr, what the wait for the model is for."""

import sys

from bdk.text import printable


class Progress:
    """A terminal gets one line that counts up; a log gets a line for each tenth."""

    def __init__(self) -> None:
        self._tenth = 0
        self._counting = False

    def show(self, text: str, percent: int | None = None) -> None:
        self.clear()
        tenth = (percent or 0) // 10
        self._counting = percent is not None and sys.stderr.isatty()
        if self._counting or percent is None or tenth > self._tenth:
            print(printable(text), end="" if self._counting else "\n", file=sys.stderr, flush=True)
        self._tenth = tenth

    def clear(self) -> None:
        if self._counting:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        self._counting = False
