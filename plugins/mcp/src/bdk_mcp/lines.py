"""Reads newline-delimited messages from a pipe, a file or a terminal."""

import os
from collections.abc import AsyncIterator

from bdk.errors import TooLargeError
from bdk.threads import in_thread

MAX_MESSAGE_BYTES = 32 * 2**20
_BOM = b"\xef\xbb\xbf"


async def read_lines(descriptor: int) -> AsyncIterator[bytes]:
    """The lines that are not blank. Unlike a buffered file's, a read that is cancelled holds no lock at exit."""
    pending = bytearray()
    while True:
        chunk = await in_thread(lambda: os.read(descriptor, 2**16))
        *ends, rest = (chunk or b"\n").split(b"\n")
        for end in ends:
            if line := bytes(pending + end).removeprefix(_BOM).strip():
                yield line
            pending.clear()
        pending += rest
        if len(pending) > MAX_MESSAGE_BYTES:
            raise TooLargeError(f"A line of input is over the limit of {MAX_MESSAGE_BYTES >> 20} MiB.")
        if not chunk:
            return
