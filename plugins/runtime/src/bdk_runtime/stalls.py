"""Names the author's code that blocks the event loop. A thread looks on, so turns pay nothing for it."""

import asyncio
import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from traceback import walk_stack

from bdk_runtime.context import RunContext

STALL_SECONDS = 1.0

logger = logging.getLogger("bdk.runtime")


class _Watch:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.folders: list[Path] = []
        self.ended = threading.Event()
        self._loop = loop
        self._loop_thread = threading.get_ident()
        threading.Thread(target=self._look_on, name="bdk-stalls", daemon=True).start()

    def _look_on(self) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            while not self.ended.wait(STALL_SECONDS / 2):
                answered, named = threading.Event(), set[str]()
                self._loop.call_soon_threadsafe(answered.set)
                while not answered.wait(STALL_SECONDS) and not self.ended.is_set():
                    if (blocker := self._blocker()) and blocker[0] not in named:
                        named.add(blocker[0])
                        logger.warning(
                            "%s has held up the whole process for over %g s, at %s. Make it a plain function, which "
                            "runs in a thread, or await what it waits for.",
                            *(blocker[0], STALL_SECONDS, blocker[1]),
                        )

    def _blocker(self) -> tuple[str, str] | None:
        """Who it is, and the innermost line of the author's own."""
        stack = list(walk_stack(sys._current_frames()[self._loop_thread]))
        own = [
            (frame, line)
            for frame, line in stack
            if any(Path(frame.f_code.co_filename).is_relative_to(folder) for folder in self.folders)
        ]
        name = next((frame.f_locals["name"] for frame, _ in stack if frame.f_code is RunContext.lend.__code__), None)
        if name is None:
            if not own or own[-1][0].f_code.co_name == "<module>":  # A project may take its time to load.
                return None
            name = f"The function {own[-1][0].f_code.co_name}"
        frame, line = (own or stack)[0]
        return name, f"{frame.f_code.co_filename}:{line}"


_watches: dict[asyncio.AbstractEventLoop, _Watch] = {}


@contextmanager
def watch_for_stalls(folder: Path) -> Iterator[None]:
    """`folder` holds an agent's code. The agents of one loop share a thread."""
    loop = asyncio.get_running_loop()
    watch = _watches[loop] = _watches.get(loop) or _Watch(loop)
    watch.folders.append(folder)
    try:
        yield
    finally:
        watch.folders.remove(folder)
        if not watch.folders:
            _watches.pop(loop).ended.set()
