"""Splits Markdown to fit a service's size limit."""

import re
from collections.abc import Iterator

from attrs import frozen

MIN_LIMIT = 40

_FENCE = re.compile(r"([ \t]*(?:>[ \t]*)*)((?:[-*+]|\d{1,9}[.)])[ \t]+)?(`{3,}(?=[^`]*$)|~{3,})(.*)", re.DOTALL)


@frozen
class _Fence:
    marks: str
    opener: str
    closer: str


def split_markdown(text: str, limit: int | None) -> list[str]:
    """Parts of at most `limit` characters, none of them blank.

    It cuts between blocks if it can, then between lines, then between words. A code block that has to be cut is
    closed, and opened again in the next part. Characters are counted as UTF-16 does, like the strictest services.
    """
    if limit is not None and limit < MIN_LIMIT:
        raise ValueError(f"limit must be at least {MIN_LIMIT}")
    if limit is None or _size(text) <= limit:
        return [text] if text.strip() else []
    pieces = (piece for block, fence in _blocks(text, limit) for piece in _pieces(block, fence, limit))
    return [part.strip("\r\n") for part in _pack(pieces, limit) if part.strip()]


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def _blocks(text: str, limit: int) -> Iterator[tuple[list[str], _Fence | None]]:
    """The lines of each paragraph and code block."""
    lines: list[str] = []
    fence: _Fence | None = None
    for line in re.findall(r"[^\n]*\n|[^\n]+", text):
        match = _FENCE.fullmatch(line)
        if fence is None and match and (fence := _open(match, limit)):
            yield lines, None
            lines = [line]
            continue
        lines.append(line)
        if _closes(line, fence) if fence else not line.strip():
            yield lines, fence
            lines, fence = [], None
    yield lines, fence


def _open(match: re.Match[str], limit: int) -> _Fence | None:
    """`None` if the fence alone would leave a part no room for code."""
    indent, bullet, marks, info = match.groups("")
    closer = f"{indent}{' ' * len(bullet)}{marks}\n"
    fits = _size(match[0]) + len(closer) <= limit * 3 // 4
    return _Fence(marks, f"{closer[:-1]}{info}", closer) if fits else None


def _closes(line: str, fence: _Fence) -> bool:
    marks = line.lstrip(" \t>").rstrip()
    # Marks that are indented four spaces further than the opening ones are code.
    near = line.find(fence.marks) < fence.closer.index(fence.marks) + 4
    return marks.startswith(fence.marks) and not marks.strip(fence.marks[0]) and near


def _pieces(lines: list[str], fence: _Fence | None, limit: int) -> Iterator[str]:
    """The block whole if it fits, or else in pieces that do."""
    whole = "".join(lines)
    if _size(whole) <= limit:
        yield whole
    elif fence is None:
        yield from (piece for line in lines for piece in _cut(line, limit))
    else:
        code = lines[1:-1] if len(lines) > 1 and _closes(lines[-1], fence) else lines[1:]
        room = limit - _size(fence.opener) - len(fence.closer) - 1
        opener = lines[0]
        for chunk in _pack((piece for line in code for piece in _cut(line, room)), room):
            yield opener + chunk.removesuffix("\n") + "\n" + fence.closer
            opener = fence.opener


def _cut(line: str, limit: int) -> Iterator[str]:
    start = 0
    while start < len(line):
        end = start + limit
        while (excess := _size(line[start:end]) - limit) > 0:
            end = min(end, len(line)) - (excess + 1) // 2
        if end < len(line) and (space := line.rfind(" ", (start + end) // 2, end)) >= 0:
            end = space + 1
        yield line[start:end]
        start = end


def _pack(pieces: Iterator[str], limit: int) -> Iterator[str]:
    packed: list[str] = []
    size = 0
    for piece in pieces:
        if packed and size + _size(piece) > limit:
            yield "".join(packed)
            packed, size = [], 0
        packed.append(piece)
        size += _size(piece)
    if packed:
        yield "".join(packed)
