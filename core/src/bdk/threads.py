"""Calls authors' code, sync or async, without stalling the event loop."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any
from weakref import WeakKeyDictionary

MAX_THREADS = 128

on_late_end: contextvars.ContextVar[Callable[[], None] | None] = contextvars.ContextVar("on_late_end", default=None)
"""Called, in any thread, when a thread that was abandoned in this context ends after all."""

_slots: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Await an async function; run a plain one in a thread."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    result = await in_thread(lambda: function(*args, **kwargs))
    return await result if inspect.isawaitable(result) else result


async def in_thread(work: Callable[[], Any]) -> Any:
    """Unlike an executor's thread, this one is abandoned on cancellation: it holds up neither others nor exit."""
    outcome: Future[Any] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            # A future cannot carry StopIteration.
            outcome.set_exception(RuntimeError(repr(error)) if isinstance(error, StopIteration) else error)
        except BaseException as error:
            outcome.set_exception(RuntimeError(repr(error)))

    async with _slots.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(MAX_THREADS)):
        threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
        try:
            return await asyncio.wrap_future(outcome)
        except asyncio.CancelledError:
            if tell := on_late_end.get():
                outcome.add_done_callback(lambda _: tell())
            raise
