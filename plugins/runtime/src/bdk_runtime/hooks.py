"""Calls the functions of `bot/hooks/` with each session's events, in order, apart from its turn."""

import asyncio
import copy
import inspect
import logging
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

from bdk import threads
from bdk.errors import describe
from bdk.events import Event
from bdk.observers import observed_types
from bdk.project import Project
from bdk.sessions import Session
from bdk_runtime.background import NO_FAILURES, Background

if TYPE_CHECKING:
    from bdk_runtime.host import AgentHost

TIMEOUT_SECONDS = 60
MAX_BACKLOG = 10_000
"""Calls that one session's hooks may fall behind by."""

logger = logging.getLogger("bdk.hooks")

Hook = Callable[..., Any]


class Hooks:
    def __init__(self, host: "AgentHost") -> None:
        self.tasks = Background()
        self._host = host
        # Plain tools need threads too, and a slow hook must not take them all.
        self._threads = asyncio.Semaphore(threads.MAX_THREADS // 4)
        self._backlogs: dict[str, deque[tuple[Hook, Session, Event]]] = {}

    def notify(self, session: Session, event: Event) -> None:
        project = _project_of(self._host.project, session)
        for part in project.parts.get("hooks", {}).values() if project else ():
            if event.type in observed_types(part.value):
                if session.session_id not in self._backlogs:
                    self._backlogs[session.session_id] = deque()
                    self.tasks.start(self._work(session.session_id))
                backlog = self._backlogs[session.session_id]
                if len(backlog) < MAX_BACKLOG:
                    backlog.append((part.value, session, event))
                else:
                    logger.error("The hook %s is too far behind, and misses event %d.", part.info.name, event.index)

    async def _work(self, session_id: str) -> None:
        backlog = self._backlogs[session_id]
        try:
            while backlog:
                await self._call(*backlog.popleft())
        finally:
            del self._backlogs[session_id]

    async def _call(self, hook: Hook, session: Session, event: Event) -> None:
        try:
            slot = nullcontext() if inspect.iscoroutinefunction(hook) else self._threads
            async with slot, asyncio.timeout(TIMEOUT_SECONDS):
                context = self._host.context(session)
                # A copy, since the turn still uses the event's data.
                await context.lend(
                    f"The hook {hook.__name__}", partial(threads.call, hook, copy.deepcopy(event), context)
                )
        except NO_FAILURES:
            raise
        except BaseException as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            logger.warning("The hook %s failed on %s: %s", hook.__name__, event.type, describe(error), exc_info=True)


def _project_of(root: Project, session: Session) -> Project | None:
    project: Project | None = root
    for name in session.subagent.split("/") if session.subagent else ():
        project = project.values("subagents").get(name) if project else None
    return project
