"""List and remove sessions."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, suppress
from datetime import UTC, datetime, timedelta

from attrs import frozen
from cleo.helpers import argument

from bdk.cli.command import Effect
from bdk.cli.options import LISTING, YES, value_option
from bdk.clock import timestamp
from bdk.errors import InvalidError, NotFoundError, UsageError
from bdk.sessions import MAX_PAGE, Session, trace_path
from bdk.settings import config_dir
from bdk.target import Target
from bdk.text import shorten, table
from bdk.times import read_duration
from bdk_sessions.commands.base import StoredSessionCommand
from bdk_sessions.summaries import counted

_AT_ONCE = 10


@frozen
class SessionList:
    sessions: list[Session]


@frozen(kw_only=True)
class Deleted:
    ok: bool = True
    deleted: int

    def __str__(self) -> str:
        return f"Deleted {counted(self.deleted, 'session')}."


class ListSessions(StoredSessionCommand[SessionList]):
    """Most recently updated first. The JSON includes continuation tokens."""

    options = [value_option("search", "Only sessions with this in their title or id."), *LISTING]

    async def perform(self) -> SessionList:
        async with self.target() as target:
            return SessionList(self.listed(await latest(target, self.limit, self.option("search"))))

    def render(self, result: SessionList) -> str:
        rows = [
            (s.session_id, s.channel, s.mode, s.turn_count, s.status, s.updated_at, shorten(s.title or "", 40))
            for s in result.sessions
        ]
        header = ("SESSION", "CHANNEL", "MODE", "TURNS", "STATUS", "UPDATED", "TITLE")
        return table([header, *rows]) if rows else "No sessions."


class DeleteSessions(StoredSessionCommand[Deleted]):
    """Stops each session, and removes its events, workspace, artifacts and trace. If one is unknown, none goes."""

    arguments = [argument("sessionId", "The sessions to delete.", multiple=True)]

    async def perform(self) -> Deleted:
        session_ids = list(dict.fromkeys(self.argument("sessionId")))
        async with self.target() as target:

            async def delete(session_id: str) -> None:
                await target.delete(session_id)
                trace_path(config_dir(), session_id).unlink(missing_ok=True)

            await _for_each(target.session, session_ids)
            await _for_each(delete, session_ids)
        return Deleted(deleted=len(session_ids))

    async def effects(self) -> list[Effect]:
        effects = []
        async with self.target() as target:
            for session_id in dict.fromkeys(self.argument("sessionId")):
                try:
                    effects.append(_deletion(await target.session(session_id)))
                except NotFoundError as error:
                    effects.append(Effect(f"Delete {session_id}", "would-fail", error.message))
        return effects

    def render(self, result: Deleted) -> str:
        return str(result)


class PruneSessions(StoredSessionCommand[Deleted]):
    """A session whose turn is queued, running or waiting for an approval is kept, however old it is."""

    options = [
        value_option("older-than", "An age, such as 90m, 12h, 30d or 8w."),
        value_option("before", "An instant, such as 2027-01-03T09:00:00Z."),
        YES,
    ]

    async def perform(self) -> Deleted:
        before = self._cutoff()
        await self.require_confirmation(f"Delete every session that has been idle since {timestamp(before)}?")
        async with self.target() as target:
            folder = config_dir()
            traced = {file.stem for file in trace_path(folder, "any").parent.glob("*.ndjson")}
            due = (
                [each.session_id async for each in _idle(target, before) if each.session_id in traced] if traced else []
            )
            deleted = await target.prune(before)
            for session_id in due:
                try:
                    await target.session(session_id)  # It stays if it was used meanwhile.
                except NotFoundError:
                    trace_path(folder, session_id).unlink(missing_ok=True)
        return Deleted(deleted=deleted)

    async def effects(self) -> list[Effect]:
        before = self._cutoff()
        async with self.target() as target:
            return [_deletion(session) async for session in _idle(target, before)]

    def render(self, result: Deleted) -> str:
        return str(result)

    def _cutoff(self) -> datetime:
        self.exclusive("older-than", "before")
        if before := self.instant_option("before"):
            return before
        age = (self.option("older-than") or "").strip()
        if age[-1:].isalpha():  # Whoever writes a bare 30 does not mean seconds.
            with suppress(InvalidError, OverflowError):
                return datetime.now(UTC) - timedelta(seconds=read_duration(age))
        raise UsageError("Say how old, as in --older-than 30d (or s, m, h, w), or pass --before.")


async def latest(target: Target, limit: int | None, search: str | None = None) -> list[Session]:
    """With one past the limit if there is one, so that the caller can tell."""
    found = []
    async with aclosing(target.each_session(page_size=limit + 1 if limit else MAX_PAGE, search=search)) as sessions:
        async for session in sessions:
            found.append(session)
            if limit and len(found) > limit:
                break
    return found


async def _for_each(action: Callable[[str], Awaitable[object]], session_ids: list[str]) -> None:
    """Several at a time, so that they share their waits for the network and the disk."""
    for start in range(0, len(session_ids), _AT_ONCE):
        part = session_ids[start : start + _AT_ONCE]
        for outcome in await asyncio.gather(*map(action, part), return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome


async def _idle(target: Target, before: datetime) -> AsyncIterator[Session]:
    since = timestamp(before)
    async for session in target.each_session():
        if session.updated_at < since and session.status not in ("queued", "running", "parked"):
            yield session


def _deletion(session: Session) -> Effect:
    return Effect(f"Delete {session.session_id}, last used {session.updated_at}")
