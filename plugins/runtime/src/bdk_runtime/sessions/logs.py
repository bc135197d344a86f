"""The sessions that this process has in memory, and taking over those whose process is gone."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from bdk.errors import BdkError, ConflictError, NotFoundError, UnavailableError, describe
from bdk.events import Event
from bdk.host import Dispatcher
from bdk.sessions import Session
from bdk.store import ABSENT, SaveSession, StaleWriteError, Store, StoredSession
from bdk.text import shorten
from bdk_runtime.background import Background
from bdk_runtime.sessions.checkpoints import resume
from bdk_runtime.sessions.ending import fail_turn, rest
from bdk_runtime.sessions.log import SessionLog
from bdk_runtime.sessions.state import SessionState

MAX_IDLE_SESSIONS = 256
MAX_IDLE_WEIGHT = 32 * 2**20
MAX_RECOVERIES = 8
"""A turn that is cut off this often without getting further may be what kills the process."""
RETRY_SECONDS = 2.0

logger = logging.getLogger("bdk.runtime")


class HeldElsewhereError(ConflictError):
    default_code = "session_busy"

    def __init__(self, holder: str) -> None:
        super().__init__("Another process is running this session's turn.")
        self.holder = holder


def unknown_session(session_id: str) -> NotFoundError:
    return NotFoundError(f"There is no session {shorten(session_id)!r}.", code="unknown_session")


def _is_current(log: SessionLog, stored: StoredSession) -> bool:
    # A deleted conversation starts again under the same id, and counts its versions from the beginning.
    return log.version >= stored.version and log.session.created_at == stored.session.created_at


class SessionLogs:
    def __init__(
        self,
        store: Store,
        dispatcher: Dispatcher,
        background: Background,
        drive: Callable[[SessionLog], Awaitable[None]],
    ) -> None:
        self.store = store
        self.listeners: list[Callable[[Session, Event], None]] = []
        self.has_storage_failed = False
        self.dispatcher = dispatcher
        self._background = background
        self._drive = drive
        self._logs: dict[str, SessionLog] = {}
        self._idle: dict[str, int] = {}
        """The weight of each idle session, least recently used first."""
        self._idle_weight = 0
        self._readers: dict[str, set[asyncio.Future[None]]] = {}

    def active(self, session_id: str) -> SessionLog | None:
        log = self._logs.get(session_id)
        return log if log and log.is_active else None

    def all_active(self) -> list[SessionLog]:
        return [log for log in self._logs.values() if log.is_active]

    async def describe(self, session_id: str) -> Session:
        if log := self.active(session_id):
            return log.session
        if stored := await self.store.session(session_id):
            return stored.session
        raise unknown_session(session_id)

    async def at_rest(self, session_id: str) -> StoredSession | None:
        """The stored session, if it has no turn and is not a subagent's."""
        stored = await self.store.session(session_id)
        if stored is None or stored.session.root_id or self.active(session_id):
            return None
        return None if stored.session.status in ("queued", "running", "parked") else stored

    def create(self, session: Session) -> SessionLog:
        log = SessionLog(self.store, self, StoredSession(session, ABSENT, 0), SessionState())
        if not session.root_id:
            self._logs[log.id] = log
        return log

    async def open(
        self, session_id: str, check_takeover: Callable[[Session], None] = lambda _: None
    ) -> SessionLog | None:
        """The session's log, to be written before the caller next awaits. Raises `HeldElsewhereError`.

        Opening goes on with a turn whose process is gone, unless `check_takeover` raises.
        """
        while not (log := self.active(session_id)):
            known = self._logs.get(session_id)
            stored = await self.store.session(session_id)
            is_current = known is not None and stored is not None and _is_current(known, stored)
            log = known if is_current else await self._load(stored) if stored else None
            if self._logs.get(session_id) is known and not self.active(session_id):
                if not is_current:
                    if log and log.state.has_work:
                        check_takeover(log.session)
                    self._replace(session_id, log, was_cut_off=bool(stored and stored.holder))
                break
        return log

    def dispatch(self, log: SessionLog) -> None:
        self.dispatcher.dispatch(log.id, lambda: self._drive(log))

    async def release(self, log: SessionLog) -> None:
        """Let go of a queued session, all of whose events are stored, so that any process may run it."""
        self.dispatcher.cancel(log.id)
        self.forget(log.id)
        log.abandon(StaleWriteError("The session was handed on."))
        unheld = StoredSession(log.session, log.version + 1, log.next_index, None, log.recoveries)
        await self.store.write(SaveSession(unheld, []))

    def forget(self, session_id: str) -> None:
        self._logs.pop(session_id, None)
        self._idle_weight -= self._idle.pop(session_id, 0)
        self.wake(session_id)

    async def changed(self, session_id: str, timeout: float | None = None) -> None:
        """Wait until this process shows more of the session."""
        readers = self._readers.setdefault(session_id, set())
        readers.add(reader := asyncio.get_running_loop().create_future())
        try:
            await (reader if timeout is None else asyncio.wait([reader], timeout=timeout))
        finally:
            readers.discard(reader)
            if not readers and self._readers.get(session_id) is readers:
                del self._readers[session_id]

    def published(self, log: SessionLog, events: Sequence[Event]) -> None:
        self.wake(log.id)
        for listener in self.listeners:
            try:
                for event in events:
                    listener(log.session, event)
            except Exception:
                logger.exception("A watcher of events failed.")
        if not log.is_active and self._logs.get(log.id) is log:
            self._keep_idle(log)

    def broke(self, log: SessionLog, error: BaseException) -> None:
        if self._logs.get(log.id) is not log:
            return
        self.dispatcher.cancel(log.id)
        self.forget(log.id)
        if isinstance(error, StaleWriteError):
            self._background.start(self.recover(log.id))
        else:
            self.has_storage_failed |= isinstance(error, BdkError) and error.code == "storage_failed"
            logger.error("Cannot store session %s: %s", log.id, describe(error))
            self._background.start(self._recover_later(log.id))

    async def recover(self, session_id: str) -> None:
        """Carry on with the session's turn, unless a live process is doing so."""
        try:
            await self.open(session_id)
        except HeldElsewhereError:
            pass
        except BdkError as error:
            logger.error("Cannot recover session %s: %s", session_id, error)
        except Exception:  # One log that cannot be folded must not end the recovery of the others.
            logger.exception("Cannot recover session %s.", session_id)

    async def _recover_later(self, session_id: str) -> None:
        """No other server will: the store names this process as the holder, and it is alive."""
        while True:
            await asyncio.sleep(RETRY_SECONDS)
            with suppress(UnavailableError):
                await self.store.session(session_id)
                break
        await self.recover(session_id)

    async def _load(self, stored: StoredSession) -> SessionLog:
        # A session that the store says is ours, but that is not in memory, was dropped after a failed write.
        if stored.holder and stored.holder != self.store.process and await self.store.is_alive(stored.holder):
            raise HeldElsewhereError(stored.holder)
        state, index = await resume(self.store, stored)
        while index < stored.next_index and (events := await self.store.events(stored.session.session_id, index)):
            for event in events:
                if event.index < stored.next_index:
                    state.apply(event)
            index = events[-1].index + 1
            await asyncio.sleep(0)  # A long log must not hold up other sessions.
        log = SessionLog(self.store, self, stored, state)
        for call_id, child_id in state.turn.children.items() if state.turn else ():
            if child := await self.store.session(child_id):
                log.children[call_id] = await self._load(child)
        return log

    def _replace(self, session_id: str, log: SessionLog | None, *, was_cut_off: bool) -> None:
        self.forget(session_id)
        if log is None:
            return
        self._logs[session_id] = log
        if log.state.has_work and not log.session.root_id:
            log.recoveries += was_cut_off
            self._take_over(log)
        else:
            self._keep_idle(log)

    def _take_over(self, log: SessionLog) -> None:
        turn = log.state.turn
        if log.session.purpose == "eval" or log.recoveries > MAX_RECOVERIES:
            cause = "An eval's turn is not resumed." if log.session.purpose else "It was cut off too often."
            fail_turn(log, "error", f"The process running this turn ended. {cause}")
            rest(log)
        else:
            # Writing claims the session, so that of two processes that get here only one goes on.
            log.append("turn.queued", {}, turn.id if turn else log.state.unread[0].turn_id)
        self.dispatch(log)

    def _keep_idle(self, log: SessionLog) -> None:
        self._idle_weight += log.state.history.weight - self._idle.pop(log.id, 0)
        self._idle[log.id] = log.state.history.weight
        while len(self._idle) > 1 and (len(self._idle) > MAX_IDLE_SESSIONS or self._idle_weight > MAX_IDLE_WEIGHT):
            oldest = next(iter(self._idle))
            self._idle_weight -= self._idle.pop(oldest)
            if not self.active(oldest):
                del self._logs[oldest]

    def wake(self, session_id: str) -> None:
        for reader in self._readers.pop(session_id, ()):
            if not reader.done():
                reader.set_result(None)
