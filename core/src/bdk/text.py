"""Makes other people's text fit to show."""

import re
from collections.abc import Iterable, Sequence

# C0 and C1 controls except tab and newline, the bidirectional overrides, and lone surrogates.
_ACTIVE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_SECRET_CHARS = 4096


def printable(text: str) -> str:
    """`text` with control characters shown as JSON escapes. Encoded JSON keeps its meaning."""
    if text.replace("\n", "").isprintable():
        return text
    return re.sub(_ACTIVE, lambda match: f"\\u{ord(match[0]):04x}", text.replace("\r\n", "\n"))


def encodable(text: str) -> str:
    """File names and subprocess output can hold lone surrogates, which JSON cannot."""
    return text.encode(errors="replace").decode()


def shorten(text: str, width: int = 100, *, keep_end: bool = False) -> str:
    """One line of at most `width` characters. Secrets go before a cut, as nothing could tell half of one afterwards."""
    reach = width * 8
    if len(text) <= reach and len(line := " ".join(text.split())) <= width:
        return line
    from bdk.redaction import without_secrets

    near = text[-reach - _SECRET_CHARS :] if keep_end else text[: reach + _SECRET_CHARS]
    near = without_secrets(near)
    line = " ".join((near[-reach:] if keep_end else near[:reach]).split())
    if len(line) <= width and len(text) <= reach:
        return line
    return "…" + line[max(len(line) - width + 1, 0) :] if keep_end else line[: width - 1] + "…"


def camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


def table(rows: Iterable[Sequence[object]], indent: str = "") -> str:
    """Rows in aligned columns."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
