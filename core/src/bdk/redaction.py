"""Takes secrets out of text that leaves the process: errors, logs, health reports, traces and recordings."""

import os
import re
from collections.abc import Iterable, Mapping
from copy import copy
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from bdk.settings import SECRET_VARIABLES
from bdk.text import encodable

HIDDEN = "[redacted]"
MIN_SECRET_CHARS = 6

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_SECRET_ENDINGS = ("token", "secret", "password", "passwd", "credential", "credentials", "authorization", "apikey")
_SECRET_WORDS = frozenset({"key", "pass", "pat", "dsn"})
_ABOUT_A_SECRET = frozenset({"file", "path", "dir", "url", "id", "name", "names", "type", "env"})
# Local model servers take any key, so people set one such as "ollama", which would then vanish from every message.
_PLACEHOLDER = re.compile(r"[a-z]{1,10}")
_LONG_WORD = re.compile(r"[^\s,=:]{16,}")
_HEADER = re.compile(r"(?<![\w-])([\w-]+)\s*[=:]\s*(?:(?:Basic|Bearer)(?: |%20))?([^\s,]+)")
_SHAPES = re.compile(
    r"(\bBearer (?=[\w.~+/=-]{16})|[?&](?:\w{0,20}_)?(?:token|key|secret|password|signature)=)[^\s&\"']+"
    r"|(://[^\s/:@]{0,256}:)[^\s/@]{1,1024}(?=@)",
    re.IGNORECASE,
)


def without_secrets(text: str, *, shapes: bool = True) -> str:
    """`text` without the secrets of `redactor` and of the environment as it is now. Not for a hot path."""
    current = copy(redactor)
    current.learn_environment()
    return current.text(text, shapes=shapes)


class Redactor:
    """Knows secrets by value, since a message can quote one anywhere, and by a few shapes."""

    def __init__(self) -> None:
        self._secrets: list[str] = []

    def learn(self, *values: object) -> None:
        # A `repr` escapes the line breaks of a PEM key, and a variable may hold several secrets, one a line.
        lines = [line.strip() for value in values if isinstance(value, str) for line in (value, *value.splitlines())]
        new = {form for line in lines if len(line) >= MIN_SECRET_CHARS for form in (line, repr(line)[1:-1])}
        # Longest first, in case one contains another.
        self._secrets = sorted({*self._secrets, *new}, key=len, reverse=True)

    def learn_named(self, values: Mapping[str, object]) -> None:
        for name in values:
            is_secret = name in SECRET_VARIABLES or _is_secret_name(name)
            if is_secret and not (name.endswith("API_KEY") and _PLACEHOLDER.fullmatch(str(values.get(name)))):
                self.learn(values.get(name))
            elif name.endswith("_HEADERS"):  # Such as OpenTelemetry's, which mix keys with ordinary words.
                written = str(values.get(name))
                for headers in {written, unquote(written)}:  # They are sent decoded.
                    self.learn(*_LONG_WORD.findall(headers))
                    self.learn_named(dict(_HEADER.findall(headers)))

    def learn_environment(self, also: Iterable[str] = ()) -> None:
        self.learn_named(os.environ)
        self.learn(*map(os.environ.get, also))

    def text(self, text: str, *, shapes: bool = True) -> str:
        for secret in self._secrets:
            text = text.replace(secret, HIDDEN)
        # Far quicker than the pattern, whose every match holds one of these.
        if shapes and ("=" in text or "://" in text or "bearer " in text.lower()):
            return _SHAPES.sub(lambda match: (match[1] or match[2]) + HIDDEN, text)
        return text

    def value(self, value: Any) -> Any:
        """Any value, as JSON."""
        if value is None or isinstance(value, bool | int | float):
            return value
        if isinstance(value, Mapping):
            return {
                str(key): HIDDEN if isinstance(item, str) and _is_secret_name(str(key)) else self.value(item)
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        return self.text(encodable(str(value)))


redactor = Redactor()
"""The process's own, as the environment and the loggers are. Tell it of secrets that are in no variable."""


@lru_cache(maxsize=1024)
def _is_secret_name(name: str) -> bool:
    words = [word.lower() for word in _WORDS.findall(name)]
    return any(word in _SECRET_WORDS or word.endswith(_SECRET_ENDINGS) for word in words) and (
        words[-1] not in _ABOUT_A_SECRET
    )
