"""A script that leads an MCP server's process group, and ends it once bdk or the server has gone.

Closing stdin ends only a well-behaved server, and bdk can do no more than that when it is killed.
Usage: keeper.py PARENT_PID PROGRAM ARGUMENT...
"""

import _thread
import os
import signal
import sys
import time

_GRACE_SECONDS = 1


def _watch(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    for number in (signal.SIGTERM, signal.SIGKILL):
        time.sleep(_GRACE_SECONDS)
        os.killpg(0, number)


def main(parent: str, *argv: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        child = os.posix_spawn(argv[0], argv, os.environ, setsigdef=[signal.SIGPIPE])
    except OSError as error:
        sys.exit(f"Cannot run {argv[0]}: {error.strerror}")
    os.closerange(0, 2)
    _thread.start_new_thread(_watch, (int(parent),))
    os.waitpid(child, 0)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(*sys.argv[1:])
