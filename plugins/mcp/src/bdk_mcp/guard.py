"""Runs a command, and ends all its descendants when it exits, on SIGTERM, or when bdk has gone, however it went.

This file is also the script that does so, and so imports nothing of bdk.
"""

import os
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from queue import Empty, SimpleQueue

GRACE_SECONDS = 1.5
"""Less than the MCP SDK waits before it kills the guard itself."""
PR_SET_CHILD_SUBREAPER = 36


def guarded(command: Sequence[str]) -> list[str]:
    """`command` begins with its program's whole path. Start the result with `start_new_session=True`."""
    psutil = find_spec("psutil")
    assert psutil
    return [sys.executable, "-I", "-S", __file__, str(os.getpid()), str(psutil.origin), *command]


def main(parent: str, psutil_file: str, *command: str) -> None:
    if sys.platform == "linux":  # Orphans then stay our descendants.
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    over: SimpleQueue[bool] = SimpleQueue()
    signal.signal(signal.SIGTERM, lambda *_: over.put(True))
    try:
        child = os.posix_spawn(command[0], command, os.environ, setsigdef=[signal.SIGPIPE])
    except OSError as error:
        sys.exit(f"Cannot run {command[0]}: {error.strerror}")
    os.closerange(0, 2)  # So that each side sees the other close its end.

    def reap() -> None:
        with suppress(ChildProcessError):
            while os.wait()[0] != child:
                continue
        over.put(True)

    threading.Thread(target=reap, daemon=True).start()
    while os.getppid() == int(parent):
        with suppress(Empty):
            over.get(timeout=0.5)
            break
    try:
        _end_descendants(psutil_file)
    finally:
        os.killpg(0, signal.SIGKILL)


def _end_descendants(psutil_file: str) -> None:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return
    sys.path.append(psutil_file.rsplit("/", 2)[0])
    import psutil

    for number in (signal.SIGTERM, signal.SIGKILL):
        descendants = psutil.Process().children(recursive=True)
        for process in descendants:
            with suppress(psutil.Error):
                process.send_signal(number)
        psutil.wait_procs(descendants, GRACE_SECONDS)


if __name__ == "__main__":
    main(*sys.argv[1:])
