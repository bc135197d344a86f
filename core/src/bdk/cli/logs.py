"""Sends Python's logging to the console, so that `--quiet`, `--verbose` and `--log-format` govern it."""

import logging

from bdk.cli.console import Console, Level
from bdk.redaction import without_secrets


class ConsoleHandler(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__(logging.WARNING if console.quiet else logging.NOTSET)
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._console.log(_level(record.levelno), without_secrets(self.format(record)), logger=record.name)
        except Exception:
            self.handleError(record)


def route_logs(console: Console) -> None:
    """Warnings show, and with `--verbose` all of bdk's logs. Libraries' debug logs stay off: they can hold secrets."""
    logging.getLogger().addHandler(ConsoleHandler(console))
    logging.captureWarnings(True)
    if console.verbose:
        logging.getLogger("bdk").setLevel(logging.DEBUG)


def _level(number: int) -> Level:
    if number >= logging.WARNING:
        return "error" if number >= logging.ERROR else "warning"
    return "info" if number >= logging.INFO else "debug"
