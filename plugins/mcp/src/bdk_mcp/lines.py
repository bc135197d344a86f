"""Reads newline-delimited messages from a pipe, a file or a terminal."""

import os
from codecs import BOM_UTF8
from collections.abc import AsyncIterator

from bdk.errors import TooLargeError
from bdk.threads import in_thread

MAX_MESSAGE_BYTES = 32 * 2**20


async def read_lines(descriptor: int) -> AsyncIterator[bytes]:
    """The lines that are not blank."""
    # Never closed, and not `sys.stdin`, which is at exit: a read that was cancelled still holds the buffer's lock.
    stream = os.fdopen(descriptor, "rb", closefd=False)
    while line := await in_thread(lambda: stream.readline(MAX_MESSAGE_BYTES + 1)):
        if len(line) > MAX_MESSAGE_BYTES:
            raise TooLargeError(f"A line of input is over the limit of {MAX_MESSAGE_BYTES >> 20} MiB.")
        if line := line.removeprefix(BOM_UTF8).strip():
            yield line
