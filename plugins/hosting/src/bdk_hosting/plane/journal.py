"""A deployment's recent log: the control plane's progress, and what its builds and releases print."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from bdk.clock import timestamp
from bdk.redaction import HIDDEN, Redactor
from bdk.target import LogPage
from bdk_hosting.plane.identities import TOKEN
from bdk_server.logs import MAX_FIELD_CHARS, LogRing

LOGGER = "bdk.hosting"

log = logging.getLogger(LOGGER)


class Journal:
    def __init__(self, name: str, shared_env: Mapping[str, str]) -> None:
        self._ring = LogRing(name)
        self._redactor = Redactor()
        self._redactor.learn_named(shared_env)

    def hide(self, *secrets: str) -> None:
        self._redactor.learn(*secrets)

    def redacted(self, text: str, *, shapes: bool = True) -> str:
        return self._redactor.text(TOKEN.sub(HIDDEN, text), shapes=shapes)

    def note(self, message: str, level: int = logging.INFO) -> None:
        log.log(level, "%s: %s", self._ring.slug, message := self.redacted(message))
        self._add({"level": logging.getLevelName(level).lower(), "logger": LOGGER, "message": message})

    def warn(self, message: str) -> None:
        self.note(message, logging.WARNING)

    def printed(self, line: str) -> None:
        self._add(self.entry_of(line))

    def entry_of(self, line: str) -> dict[str, Any]:
        """`bdk serve` prints entries. Any other line becomes one. Neither keeps a secret."""
        plain = {"level": "info", "logger": "output"}
        if line.startswith("{") and len(line) < 4 * MAX_FIELD_CHARS:
            with suppress(ValueError, RecursionError):
                entry = self._redactor.value(plain | msgspec.json.decode(self.redacted(line, shapes=False)))
                if all(isinstance(entry.get(name), str) for name in (*plain, "message")):
                    return {name: value for name, value in entry.items() if name not in ("seq", "agent")}
        return plain | {"message": self.redacted(line)[:MAX_FIELD_CHARS]}

    def page(self, after: int) -> LogPage:
        return self._ring.page(after)

    @property
    def cursor(self) -> int:
        return self.page(0).next

    def _add(self, entry: dict[str, Any]) -> None:
        self._ring.add({**entry, "at": timestamp()})
