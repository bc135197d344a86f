"""Tells a reply's prose from its tool calls while it is being written."""

import json
import re
from collections.abc import Callable
from uuid import uuid4

from bdk.models import ToolCall

# How a call starts, without white space: as asked for, or as some models were trained to write it.
_OPENERS = ('{"name":', '[{"name":', "<tool_call>")
# After prose, a code block holds an example and no call.
_FIRST_OPENERS = (*_OPENERS, '```{"name":', '```json{"name":')

_WRAPPING = re.compile(r"(?:[\s,\[\]]|</?tool_call>|```(?:json)?)*")
_CALL_HEAD = re.compile(r'\{\s*"name"\s*:\s*"([^"]+)"\s*,\s*"(?:arguments|parameters)"\s*:')


class ReplyReader:
    """Passes prose to `show` at once, and holds back everything from the first line that may start a call."""

    def __init__(self, show: Callable[[str], None], *, expect_calls: bool) -> None:
        self._show = show
        self._expect_calls = expect_calls
        self._shown: list[str] = []
        self._held = ""
        self._line = ""
        self._in_code_block = False

    def feed(self, delta: str) -> None:
        self._held += delta
        while self._held and not self._may_be_call():
            line, newline, self._held = self._held.partition("\n")
            self._release(line + newline)

    def finish(self) -> tuple[str, list[ToolCall]]:
        """All the prose, and the calls."""
        calls = _parse_calls(self._held)
        if self._held and not calls:
            self._release(self._held)
        return "".join(self._shown), calls

    def _may_be_call(self) -> bool:
        if self._line or self._in_code_block or not self._expect_calls:
            return False
        start = "".join(self._held.split())
        openers = _OPENERS if self._shown else _FIRST_OPENERS
        return any(start.startswith(opener) or opener.startswith(start) for opener in openers)

    def _release(self, text: str) -> None:
        self._line += text
        if text.endswith("\n"):
            self._in_code_block ^= self._line.count("```") == 1
            self._line = ""
        self._shown.append(text)
        self._show(text)


def _parse_calls(text: str) -> list[ToolCall]:
    """The calls that `text` starts with. What follows them was written without their results, and is dropped."""
    calls = []
    rest = text
    while head := _CALL_HEAD.match(rest := _WRAPPING.sub("", rest, count=1)):
        try:
            call, end = json.JSONDecoder().raw_decode(rest)
            json.dumps(call, ensure_ascii=False).encode()  # Half of a surrogate pair could not be stored.
            args = call.get("arguments", call.get("parameters"))
        except (ValueError, RecursionError):
            args, end = rest[head.end() :], len(rest)
        # Arguments that are no object stay text, and go back to the model as an error.
        calls.append(ToolCall(f"call_{uuid4().hex}", head[1], args if isinstance(args, dict) else str(args)))
        rest = rest[end:]
    return calls
