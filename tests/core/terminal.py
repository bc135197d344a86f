"""A program on a pseudo-terminal."""

import os
import pty
import select
import subprocess
import time
from contextlib import contextmanager


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor, self.process, self.seen, self._position = descriptor, process, "", 0

    def type(self, text):
        os.write(self.descriptor, text.encode())

    def expect(self, text):
        deadline = time.monotonic() + 60
        while (found := self.seen.find(text, self._position)) < 0:
            ready = select.select([self.descriptor], [], [], max(0, deadline - time.monotonic()))[0]
            assert ready, f"No {text!r} in {self.seen!r}"
            self.seen += os.read(self.descriptor, 65536).decode(errors="replace")
        self._position = found + len(text)


@contextmanager
def terminal(argv, env, cwd=None):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(argv, env=os.environ | env, cwd=cwd, preexec_fn=lambda: os.login_tty(theirs))
    try:
        yield Terminal(ours, process)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)
