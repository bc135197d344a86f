"""Reads an answer from the terminal."""

import os
import sys
from getpass import getpass

from bdk.errors import InterruptError
from bdk.text import printable
from bdk.threads import in_thread


async def read_answer(prompt: str, secret: bool) -> str:
    try:
        if secret:
            # On the main thread, so that Ctrl-C reaches it and it turns the echo back on.
            return getpass(printable(prompt), sys.stderr).strip()
        print(printable(prompt), end="", file=sys.stderr, flush=True)
        # A terminal gives a line a read. A thread left in `sys.stdin` would hold its lock when Python exits.
        line: bytes = await in_thread(lambda: os.read(0, 65536))
    except EOFError:
        line = b""
    if not line:
        raise InterruptError("The input ended before an answer.")
    return os.fsdecode(line).strip()
