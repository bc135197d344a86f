"""Replays and follows a log. A reader is only a cursor, so a slow one costs the writer nothing."""

import asyncio
from collections.abc import AsyncGenerator

from bdk.errors import BdkError
from bdk.events import Event
from bdk.store import StaleWriteError
from bdk_runtime.sessions.log import SessionLog
from bdk_runtime.sessions.logs import SessionLogs, unknown_session

# Another process's writes are found by looking again after this many seconds.
POLL_RUNNING = 0.1
POLL_IDLE = 1.0


async def read_log(
    logs: SessionLogs, session_id: str, index: int, *, until_idle: bool
) -> AsyncGenerator[list[Event], None]:
    log = logs.active(session_id)
    while True:
        events = _recent(log, index) if log else None
        if events is None:
            await asyncio.sleep(0)  # Replaying a long log must not hold up other callers.
            stored = await logs.store.session(session_id)
            if stored is None and not logs.active(session_id):
                raise unknown_session(session_id)
            events = await logs.store.events(session_id, index) if stored and index < stored.next_index else []
            log = logs.active(session_id)
            if not events and not log and stored:
                if until_idle and not stored.session.running:
                    return
                await logs.changed(session_id, POLL_RUNNING if stored.session.running else POLL_IDLE)
            elif not events and log and log.recent(index) is None:
                # Nothing is stored between the cursor and what is in memory: a takeover skipped those indexes.
                await logs.changed(session_id, POLL_RUNNING)
        elif not events and log:
            if log.is_active:
                await logs.changed(session_id)
            elif until_idle and not logs.active(session_id):
                return
            else:
                log = logs.active(session_id)
        if events:
            index = events[-1].index + 1
            yield events


def _recent(log: SessionLog, index: int) -> list[Event] | None:
    if log.failure is None:
        return log.recent(index)
    if isinstance(log.failure, BdkError) and not isinstance(log.failure, StaleWriteError):
        raise log.failure
    return None
