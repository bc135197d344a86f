"""How the built-in tools reach files, and report that they could not."""

import errno
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from bdk.context import Context
from bdk.errors import ToolError
from bdk.text import encodable, shorten
from bdk_runtime.workspace.confined import Confined

MAX_OUTPUT_CHARS = 30_000
"""Below the default size at which a tool's output goes to a file, so that reading that file does not make another."""
PIECE_CHARS = 2**20


@contextmanager
def working_on(ctx: Context, path: str) -> Iterator[Confined]:
    try:
        yield Confined(ctx.workspace)
    except OSError as error:
        raise ToolError(f"{shorten(path, 200)}: {error.strerror or error}.") from None
    except RecursionError:
        raise ToolError(f"{shorten(path, 200)}: Nested too deeply.") from None


def read_whole(ctx: Context, path: str, max_bytes: int) -> bytes:
    with working_on(ctx, path) as workspace, workspace.open(path) as file:
        content = file.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise OSError(errno.EFBIG, f"Over the limit of {max_bytes // 2**20} MiB")
        return content


def require_text(head: bytes) -> None:
    if b"\0" in head[:8192]:
        raise OSError(errno.EILSEQ, "Not UTF-8 text; it is binary or UTF-16")


def pieces(file: BinaryIO) -> Iterator[tuple[int, int, str]]:
    """Each line's number, column and text. A line too long to hold comes as several pieces."""
    require_text(file.read(8192))
    file.seek(0)
    with io.TextIOWrapper(file, "utf-8-sig", errors="replace", newline="\n") as text:
        number, column = 1, 1
        while piece := text.readline(PIECE_CHARS):
            if piece[-1] == "\n":
                yield number, column, piece[:-1].removesuffix("\r")
                number, column = number + 1, 1
            else:
                yield number, column, piece
                column += len(piece)


def bounded(lines: Iterator[str], nothing: str) -> str:
    """As many lines as fit, and a note if there were more or if time ran out."""
    kept, room = [], MAX_OUTPUT_CHARS
    try:
        for line in lines:
            if (room := room - len(line) - 1) < 0:
                kept.append("[There is more. Narrow the path or the pattern.]")
                break
            kept.append(line)
    except TimeoutError:
        kept.append("[Stopped before the end, as the search took too long. Narrow the path or simplify the pattern.]")
        raise ToolError(encodable("\n".join(kept))) from None
    # A file's name need not be UTF-8.
    return encodable("\n".join(kept)) or nothing
