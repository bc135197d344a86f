"""Tasks that nobody awaits."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any

NO_FAILURES = (KeyboardInterrupt, GeneratorExit)
"""The process is ending. Others' code can raise any other `BaseException`, as a task group does."""

logger = logging.getLogger("bdk.runtime")


class Background:
    """Keeps such tasks alive, and logs their failures."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    async def finish(self, timeout: float) -> None:
        """Wait for the tasks, and cancel those that are left after `timeout` seconds."""
        if self._tasks and timeout:
            await asyncio.wait(self._tasks, timeout=timeout)
        if self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks, timeout=1)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logger.error("A background task failed.", exc_info=error)
