"""Runs sessions in this process, a limited number at a time."""

import asyncio
from collections.abc import Awaitable, Callable

from bdk.agent import Agent
from bdk.errors import OverloadedError, UnavailableError
from bdk_runtime.background import Background

Drive = Callable[[], Awaitable[None]]


class LocalDispatcher:
    def __init__(self, limits: Callable[[], Agent]) -> None:
        self._limits = limits
        self._tasks = Background()
        self._running: dict[str, asyncio.Task[None]] = {}
        self._queued: dict[str, Drive] = {}
        self._is_draining = False

    @property
    def has_room(self) -> bool:
        return len(self._running) < self._limits().max_running_turns and not self._is_draining

    @property
    def queued(self) -> int:
        return len(self._queued)

    def admit(self) -> bool:
        if self._is_draining:
            raise UnavailableError("The agent is shutting down. Send the message again.", code="draining")
        if self.has_room:
            return True
        if self.queued < self._limits().max_queued_turns:
            return False
        raise OverloadedError(
            f"{len(self._running)} turns are running and {self.queued} are queued. "
            "Try again later, or raise max_running_turns or max_queued_turns."
        )

    def dispatch(self, session_id: str, drive: Drive) -> None:
        if session_id not in self._running:
            self._queued[session_id] = drive
            self._fill()

    def cancel(self, session_id: str) -> None:
        self._queued.pop(session_id, None)
        if task := self._running.pop(session_id, None):
            task.cancel()
            self._fill()

    def adopts(self, session_id: str) -> bool:
        return True

    async def drain(self, timeout: float) -> None:
        self._is_draining = True
        await self._tasks.finish(timeout)

    def _fill(self) -> None:
        while self._queued and self.has_room:
            session_id = next(iter(self._queued))
            self._running[session_id] = self._tasks.start(self._run(session_id, self._queued.pop(session_id)))

    async def _run(self, session_id: str, drive: Drive) -> None:
        try:
            await drive()
        finally:
            # Not in a done callback: a message arriving before that ran would find the session still running.
            if self._running.get(session_id) is asyncio.current_task():
                del self._running[session_id]
                self._fill()
