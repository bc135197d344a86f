"""Runs a command's coroutine so that Ctrl-C and SIGTERM let it clean up."""

import asyncio
import os
import signal
from collections.abc import Callable, Coroutine
from types import FrameType
from typing import Any, TypeVar

from bdk.errors import InterruptError

T = TypeVar("T")

_STUCK_SECONDS = 1.0
_LEFTOVER_SECONDS = 3.0


class Signals:
    """The first signal cancels the work, and the next ends the process. `wait` takes one signal before those."""

    def __init__(self) -> None:
        self._waiter: asyncio.Event | None = None
        self._cancelled_by: int | None = None

    async def wait(self) -> None:
        self._waiter = waiter = self._waiter or asyncio.Event()
        try:
            await waiter.wait()
        finally:
            self._waiter = None

    def run(self, work: Coroutine[Any, Any, T], new_loop: Callable[[], asyncio.AbstractEventLoop]) -> T:
        self._loop = new_loop()
        self._task = self._loop.create_task(work)
        try:
            try:
                for number in (signal.SIGINT, signal.SIGTERM):
                    signal.signal(number, self._receive)
                return self._loop.run_until_complete(self._task)
            finally:
                self._close()
        except (asyncio.CancelledError, KeyboardInterrupt):
            error = InterruptError("Interrupted.")
            error.exit_code = 128 + (self._cancelled_by or signal.SIGINT)
            raise error from None
        finally:
            _set_alarm(0)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def _close(self) -> None:
        """Unlike `asyncio.run`, give up on what will not end, such as a tool that swallows its cancellation."""
        loop = self._loop
        try:
            tasks = asyncio.all_tasks(loop)
            for task in tasks:
                task.cancel()
            loop.run_until_complete(asyncio.gather(self._task, return_exceptions=True))
            if tasks:
                loop.run_until_complete(asyncio.wait(tasks, timeout=_LEFTOVER_SECONDS))
            generators = loop.create_task(loop.shutdown_asyncgens())
            loop.run_until_complete(asyncio.wait([generators], timeout=_LEFTOVER_SECONDS))
        finally:
            loop.set_exception_handler(lambda *_: None)  # It would report each abandoned task as destroyed.
            loop.close()

    def _receive(self, number: int, _: FrameType | None) -> None:
        if self._cancelled_by or self._loop.is_closed():
            os._exit(128 + number)
        if waiter := self._waiter:
            self._waiter = None
            self._loop.call_soon_threadsafe(waiter.set)
            return
        self._cancelled_by = number
        # Blocking code keeps the loop from ever seeing the cancellation, so it gets a KeyboardInterrupt.
        _set_alarm(_STUCK_SECONDS, self._interrupt)
        self._cancellation = self._loop.call_soon_threadsafe(self._cancel)

    def _interrupt(self, *_: object) -> None:
        self._cancellation.cancel()
        raise KeyboardInterrupt

    def _cancel(self) -> None:
        _set_alarm(0)
        self._task.cancel()


def _set_alarm(seconds: float, handler: Callable[..., None] | signal.Handlers = signal.SIG_IGN) -> None:
    if hasattr(signal, "setitimer"):
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, seconds)
