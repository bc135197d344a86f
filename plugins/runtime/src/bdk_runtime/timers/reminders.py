"""Stored reminders. Each is a record, which says that it is wanted, and a queue item, which says when."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
from attrs import evolve

from bdk.clock import new_id
from bdk.context import Context
from bdk.errors import InvalidError, NotFoundError, TooLargeError
from bdk.schema import plain
from bdk.sessions import Session
from bdk.store import ABSENT, Change, Delete, Dequeue, Enqueue, Put, Record, StaleWriteError, Store
from bdk.timers import Reminder
from bdk.times import Duration, read_duration, read_instant
from bdk.wire import from_json, to_json
from bdk_runtime.data.shelf import is_rehearsal
from bdk_runtime.timers import REMINDERS
from bdk_runtime.timers.times import Cron, read_zone

MAX_PENDING = 100
MAX_BYTES = 64 * 1024
MAX_AHEAD = 5 * 366 * 86_400
MIN_EVERY = 1.0


class StoredReminders:
    def __init__(self, ctx: Context, *, by_model: bool = False) -> None:
        self._ctx = ctx
        self._store = ctx.host.store
        self._by_model = by_model

    async def set(
        self,
        prompt: str | None = None,
        *,
        delay: Duration | None = None,
        at: datetime | str | None = None,
        every: Duration | None = None,
        cron: str | None = None,
        zone: str = "UTC",
        times: int | None = None,
        handler: str | None = None,
        args: Any = None,
        name: str | None = None,
        session_id: str | None = None,
    ) -> Reminder:
        self._check_action(prompt, handler)
        session = await self._session(session_id)
        if session.mode == "task":
            raise InvalidError("A task session ends with its turn, so no reminder can wake it.")
        if times is not None and (times < 1 or (every is None and cron is None)):
            raise InvalidError("times must be 1 or more, and goes with every or cron.")
        interval = None if every is None else read_duration(every)
        armed = not is_rehearsal(session) and not is_rehearsal(self._ctx.session)
        # A session's as_of must not move a reminder that will really fire.
        now = datetime.now(UTC) if armed else self._ctx.now()
        reminder = Reminder(
            id=new_id("rem"),
            session_id=session.session_id,
            due=_first_due(now.timestamp(), delay, at, interval, cron, zone),
            name=name,
            prompt=prompt,
            handler=handler,
            args=plain(args),
            every=interval,
            cron=cron,
            zone=zone,
            times=times,
            by_model=self._by_model,
            armed=armed,
        )
        if len(msgspec.json.encode([prompt, reminder.args, name])) > MAX_BYTES:
            raise TooLargeError(f"A reminder's prompt, name and args may take {MAX_BYTES // 1024} KiB in all.")
        await self._add(reminder)
        return reminder

    async def list(self, *, session_id: str | None = None) -> Sequence[Reminder]:
        return await pending(self._store, self._session_id(session_id))

    async def cancel(self, id_or_name: str, *, session_id: str | None = None) -> bool:
        rehearsing = is_rehearsal(self._ctx.session)
        for reminder in await self.list(session_id=session_id):
            if id_or_name in (reminder.id, reminder.name) and not (rehearsing and reminder.armed):
                return await cancel(self._store, reminder)
        return False

    def _check_action(self, prompt: str | None, handler: str | None) -> None:
        if bool(prompt and prompt.strip()) == (handler is not None):
            raise InvalidError("A reminder needs either a prompt or a handler.")
        if handler is not None and handler not in self._ctx.host.project.parts.get("reminders", {}):
            raise NotFoundError(f"There is no reminder handler '{handler}'. Add bot/reminders/{handler}.py.")

    async def _add(self, reminder: Reminder) -> None:
        others = await pending(self._store, reminder.session_id)
        replaced = [old for old in others if old.name and old.name == reminder.name and old.armed == reminder.armed]
        if len(others) - len(replaced) >= MAX_PENDING:
            raise InvalidError(f"A session may have {MAX_PENDING} reminders at a time. Cancel one first.")
        removals: list[Change] = [Delete(REMINDERS, key_of(old)) for old in replaced]
        removals += [Dequeue(item.id) for old in replaced for item in await self._store.lane(REMINDERS, key_of(old))]
        await self._store.write(*removals, *saved(reminder, ABSENT))

    def _session_id(self, given: str | None) -> str:
        if given is not None:
            return given
        if self._ctx.session is None:
            raise InvalidError("A reminder belongs to a session, and this code runs outside any. Pass session_id.")
        return self._ctx.session.root_id or self._ctx.session.session_id

    async def _session(self, given: str | None) -> Session:
        session_id = self._session_id(given)
        if self._ctx.session and self._ctx.session.session_id == session_id:
            return self._ctx.session
        stored = await self._store.session(session_id)
        if stored is None:
            raise NotFoundError(f"There is no session {session_id}.")
        return stored.session


def key_of(reminder: Reminder) -> str:
    return f"{reminder.session_id}/{reminder.id}"


def saved(reminder: Reminder, version: int) -> list[Change]:
    key, owner = key_of(reminder), reminder.session_id
    changes: list[Change] = [Put(REMINDERS, key, to_json(reminder), expect=version, session_id=owner)]
    if reminder.armed:
        changes.append(Enqueue(REMINDERS, key, None, due=reminder.due.timestamp(), session_id=owner))
    return changes


def advanced(reminder: Reminder, now: float) -> Reminder | None:
    """What is left of a reminder that fires now. Repeats that were missed are not made up."""
    fired, due = reminder.fired + 1, reminder.due.timestamp()
    if reminder.times is not None and fired >= reminder.times:
        return None
    if reminder.every is not None:
        due += ((now - due) // reminder.every + 1) * reminder.every if now >= due else 0
    elif reminder.cron is not None:
        due = Cron(reminder.cron, reminder.zone).after(now)
    else:
        return None
    return evolve(reminder, fired=fired, due=datetime.fromtimestamp(due, UTC))


async def pending(store: Store, session_id: str | None = None) -> list[Reminder]:
    """One session's reminders, or all of the agent's, soonest first."""
    prefix = "" if session_id is None else f"{session_id}/"
    records: list[Record] = []
    while page := await store.records(REMINDERS, prefix, after=records[-1].key if records else None):
        records += page
    return sorted((from_json(record.value, Reminder) for record in records), key=lambda reminder: reminder.due)


async def removal(store: Store, record: Record) -> list[Change]:
    """The changes that remove a reminder, unless it has changed since `record` was read."""
    items = await store.lane(REMINDERS, record.key)
    return [Delete(REMINDERS, record.key, expect=record.version), *(Dequeue(item.id) for item in items)]


async def cancel(store: Store, reminder: Reminder) -> bool:
    while record := await store.get(REMINDERS, key_of(reminder)):
        try:
            await store.write(*await removal(store, record))
        except StaleWriteError:
            continue
        return True
    return False


def _first_due(
    now: float, delay: Duration | None, at: datetime | str | None, every: float | None, cron: str | None, zone: str
) -> datetime:
    if sum(when is not None for when in (delay, at, every, cron)) != 1:
        raise InvalidError("A reminder needs exactly one of delay, at, every and cron.")
    local = read_zone(zone)
    if every is not None and every < MIN_EVERY:
        raise InvalidError("every must be a second or more.")
    if cron is not None:
        due = Cron(cron, zone).after(now)
    elif at is not None:
        due = read_instant(at, "at", local).timestamp()
    else:
        due = now + (every or read_duration(delay or 0))
    if not now <= due <= now + MAX_AHEAD:
        shown = datetime.fromtimestamp(now, UTC).isoformat(timespec="seconds")
        raise InvalidError(f"A reminder must be due between now ({shown}) and five years from now.")
    return datetime.fromtimestamp(due, UTC)
