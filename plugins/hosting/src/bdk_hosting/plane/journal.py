"""A deployment's recent log: the control plane's progress, and what its builds and releases print."""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from bdk.clock import timestamp
from bdk.redaction import Redactor
from bdk.target import LogPage
from bdk_server.logs import MAX_FIELD_CHARS, LogRing

LOGGER = "bdk.hosting"

log = logging.getLogger(LOGGER)


def entry_of(line: str) -> dict[str, Any]:
    """`bdk serve` prints entries. Any other line becomes one."""
    plain = {"level": "info", "logger": "output", "message": line[:MAX_FIELD_CHARS]}
    if line.startswith("{") and len(line) < 4 * MAX_FIELD_CHARS:
        with suppress(ValueError, RecursionError):
            entry = plain | json.loads(line)
            if all(isinstance(entry[name], str) for name in plain):
                return {name: value for name, value in entry.items() if name not in ("seq", "agent")}
    return plain


class Journal:
    def __init__(self, name: str, shared_env: Mapping[str, str]) -> None:
        self._ring = LogRing(name)
        self._redactor = Redactor()
        self._redactor.learn_named(shared_env)

    def hide(self, *secrets: str) -> None:
        # Output comes a line at a time.
        self._redactor.learn(*secrets, *(line for secret in secrets for line in secret.splitlines()))

    def redacted(self, text: str) -> str:
        return self._redactor.text(text)

    def note(self, message: str, level: int = logging.INFO) -> None:
        log.log(level, "%s: %s", self._ring.slug, self.redacted(message))
        self._add({"level": logging.getLevelName(level).lower(), "logger": LOGGER, "message": message})

    def warn(self, message: str) -> None:
        self.note(message, logging.WARNING)

    def printed(self, line: str) -> None:
        with suppress(RecursionError):
            self._add(entry_of(self._redactor.text(line, shapes=False)))  # It may cut the line.

    def page(self, after: int) -> LogPage:
        return self._ring.page(after)

    @property
    def cursor(self) -> int:
        return self.page(0).next

    def _add(self, entry: dict[str, Any]) -> None:
        self._ring.add({**self._redactor.value(entry), "at": timestamp()})
