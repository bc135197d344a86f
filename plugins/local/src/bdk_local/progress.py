"""Tells the user what the wait for the model is for."""

import logging
import time

SECONDS_BETWEEN_LINES = 10

logger = logging.getLogger("bdk.local")
logger.setLevel(logging.INFO)  # Shown without --verbose, and hidden by --quiet.


class Progress:
    """A line for each tenth of a download, and more on a slow connection."""

    def __init__(self) -> None:
        self._tenth = 0
        self._next_line_at = 0.0

    def show(self, text: str, percent: int | None) -> None:
        tenth = (percent or 0) // 10
        if percent is None or tenth > self._tenth or time.monotonic() > self._next_line_at:
            logger.info("%s", text)
            self._next_line_at = time.monotonic() + SECONDS_BETWEEN_LINES
        self._tenth = tenth
