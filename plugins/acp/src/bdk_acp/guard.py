"""Runs a command, and ends it with all its descendants when a pipe closes, as it does however bdk itself ends.

Run as a script: guard.py PIPE FOLDER_OF_PSUTIL COMMAND...
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

GRACE_SECONDS = 2
PR_SET_CHILD_SUBREAPER = 36


def main(lifeline: str, library: str, *command: str) -> int:
    if sys.platform == "linux":  # Orphans then stay our descendants.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    child = subprocess.Popen(command)
    with open(os.devnull, "r+b") as nothing:  # noqa: PTH123 - So that each side sees the other close its end.
        os.dup2(nothing.fileno(), 0)
        os.dup2(nothing.fileno(), 1)
    sys.path.append(library)
    import psutil

    over = threading.Event()

    def end_after(wait: Callable[[], object]) -> None:
        wait()
        over.set()

    signal.signal(signal.SIGTERM, lambda *_: over.set())
    for wait in (child.wait, lambda: os.read(int(lifeline), 1)):
        threading.Thread(target=end_after, args=[wait], daemon=True).start()
    over.wait()
    for number in (signal.SIGTERM, signal.SIGKILL):
        descendants = psutil.Process().children(recursive=True)
        for process in descendants:
            with suppress(psutil.Error):
                process.send_signal(number)
        psutil.wait_procs(descendants, GRACE_SECONDS)
    return child.returncode or 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
