"""Takes secrets out of text that leaves the server: logs, health reports and traces."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

HIDDEN = "[redacted]"
MIN_SECRET_CHARS = 6

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASS|CREDENTIALS?|PAT|DSN|AUTHORIZATION)$", re.IGNORECASE)
_NOT_SECRET = re.compile(r"(PATH|BYPASS|COMPAT)$", re.IGNORECASE)
_SHAPES = re.compile(
    r"(\bBearer (?=[\w.~+/=-]{16})|[?&](?:\w{0,20}_)?(?:token|key|secret|password|signature)=)[^\s&\"']+"
    r"|(://[^\s/:@]{0,256}:)[^\s/@]{1,1024}(?=@)",
    re.IGNORECASE,
)


class Redactor:
    """Knows secrets by value, since a message can quote one anywhere, and by a few shapes."""

    def __init__(self) -> None:
        self._secrets: list[str] = []

    def learn(self, *values: object) -> None:
        new = {value for value in values if isinstance(value, str) and len(value) >= MIN_SECRET_CHARS}
        # Longest first, in case one contains another.
        self._secrets = sorted({*self._secrets, *new}, key=len, reverse=True)

    def learn_named(self, values: Mapping[str, object]) -> None:
        self.learn(*(value for name, value in values.items() if _is_secret_name(name)))

    def learn_environment(self, also: Iterable[str] = ()) -> None:
        self.learn_named(os.environ)
        self.learn(*map(os.environ.get, also))

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, HIDDEN)
        return _SHAPES.sub(lambda match: (match[1] or match[2]) + HIDDEN, text)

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
        return self.text(str(value).encode(errors="replace").decode())


def _is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _NOT_SECRET.search(name)


redactor = Redactor()
"""One for the process, as the environment and the loggers are."""
