"""Structured logs: to stderr, and to a bounded ring for each agent."""

import logging
import sys
import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import msgspec
from attrs import frozen

from bdk.clock import timestamp
from bdk.redaction import redactor
from bdk.target import LogPage
from bdk.text import printable

RING_ENTRIES = 1000
MAX_FIELD_CHARS = 8000

_STANDARD = frozenset(vars(logging.makeLogRecord({}))) | {"message", "asctime", "color_message", "taskName"}
# Below warnings, these report every request.
_CHATTY = (
    "aiohttp",
    "httpcore",
    "httpx",
    "httpcore2",
    "httpx2",
    "mcp",
    "slack_sdk",
    "urllib3",
    "uvicorn",
    "watchfiles",
    "websockets",
)

current_ring: ContextVar["LogRing | None"] = ContextVar("current_ring", default=None)
"""The agent that the running code works for. Tasks and tools' threads inherit it."""


@frozen
class LogStyle:
    """How entries show on stderr."""

    jsonl: bool = False
    quiet: bool = False
    verbose: bool = False


class LogRing:
    def __init__(self, slug: str) -> None:
        self.slug = slug
        self._entries: deque[dict[str, Any]] = deque(maxlen=RING_ENTRIES)
        self._last = 0

    def add(self, entry: dict[str, Any]) -> None:
        self._last += 1
        self._entries.append({"seq": self._last, **entry})

    def page(self, after: int) -> LogPage:
        entries = list(self._entries)
        last = entries[-1]["seq"] if entries else 0
        # A cursor from the future belongs to the server's previous run.
        return LogPage([entry for entry in entries if entry["seq"] > after or after > last], last)

    @contextmanager
    def current(self) -> Iterator[None]:
        token = current_ring.set(self)
        try:
            yield
        finally:
            current_ring.reset(token)


class LogHandler(logging.Handler):
    """A record made outside any agent's work goes to every ring. Without a `style`, nothing goes to stderr."""

    def __init__(self, style: LogStyle | None = None) -> None:
        super().__init__()
        self.rings: list[LogRing] = []
        self._style = style

    def emit(self, record: logging.LogRecord) -> None:
        try:
            ring = current_ring.get()
            entry = _entry(record, ring)
            for own in self.rings:
                if ring is None or own is ring:
                    own.add(entry)
            if self._style and (record.levelno >= logging.WARNING or not self._style.quiet):
                line = msgspec.json.encode(entry).decode() if self._style.jsonl else _as_text(entry)
                sys.stderr.write(printable(line) + "\n")
        except OSError:
            pass  # Nobody reads stderr any more.
        except Exception as error:
            # Not handleError, which prints the record's arguments unredacted.
            sys.stderr.write(f"Cannot log a record from {record.pathname}:{record.lineno}: {type(error).__name__}\n")


def take_over_logging(style: LogStyle) -> LogHandler:
    """Make ours the process's only root handler. Libraries' debug logs stay off: they can hold secrets."""
    handler = LogHandler(style)
    logging.basicConfig(handlers=[handler], level=logging.INFO, force=True)
    logging.captureWarnings(True)
    logging.getLogger("bdk").setLevel(logging.DEBUG if style.verbose else logging.INFO)
    for name in _CHATTY:
        logging.getLogger(name).setLevel(logging.WARNING)
    return handler


def _entry(record: logging.LogRecord, ring: LogRing | None) -> dict[str, Any]:
    entry = {"at": timestamp(), "level": record.levelname.lower(), "logger": record.name}
    fields = {"message": record.getMessage()}
    if ring:
        entry["agent"] = ring.slug
    fields |= {name: value for name, value in vars(record).items() if name not in _STANDARD}
    if record.exc_info and record.exc_info[1]:
        fields["exception"] = "".join(traceback.format_exception(record.exc_info[1])).rstrip()
    for name, value in redactor.value(fields).items():
        if name != "seq":
            entry.setdefault(name, _bounded(value))
    return entry


def _bounded(value: Any) -> Any:
    text = msgspec.json.encode(value).decode() if isinstance(value, dict | list) else value
    if not isinstance(text, str) or len(text) <= MAX_FIELD_CHARS:
        return value
    return f"{text[: MAX_FIELD_CHARS // 2]} … {text[-MAX_FIELD_CHARS // 2 :]}"


def _as_text(entry: dict[str, Any]) -> str:
    rest = {name: value for name, value in entry.items() if name != "logger"}
    agent = f"[{rest.pop('agent')}] " if "agent" in rest else ""
    head = f"{rest.pop('at')[11:19]} {rest.pop('level'):<7} {agent}{rest.pop('message')}"
    trace = f"\n{rest.pop('exception')}" if "exception" in rest else ""
    # Indented, so that a message cannot pass for further entries.
    return (head + "".join(f" {name}={value}" for name, value in rest.items()) + trace).replace("\n", "\n  ")
