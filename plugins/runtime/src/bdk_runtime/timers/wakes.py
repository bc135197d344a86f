"""Fires reminders, in two stored steps: a due reminder becomes a wake, and the wake becomes a message.

Only the first can lose a race with a cancellation, so that never upsets the session's own transaction.
"""

import asyncio
import logging
import time
from datetime import UTC, datetime

from attrs import evolve

from bdk.errors import NotFoundError
from bdk.host import Host, Origin
from bdk.sessions import Send, Session
from bdk.store import Change, Dequeue, Enqueue, Put, QueueItem, Record, StaleWriteError
from bdk.timers import Reminder
from bdk.wire import from_json
from bdk_runtime.channels.caps import DAY, Meter
from bdk_runtime.channels.sending import send_when_admitted
from bdk_runtime.timers import REMINDERS
from bdk_runtime.timers.handlers import HandlerError, run_handler
from bdk_runtime.timers.reminders import advanced, cancel, key_of, pending, removal, saved

WAKES = "reminder-wakes"
MAX_MODEL_WAKES = 500

log = logging.getLogger("bdk.timers")


async def model_wakes(host: Host, session_id: str) -> Record:
    """How often reminders that the model set have woken this session."""
    return await host.store.get(WAKES, session_id) or Record(session_id, 0, 0)


async def work(host: Host, meter: Meter | None, item: QueueItem) -> None:
    """Deal with an item of the reminders' queue."""
    if item.value is not None:
        await _wake(host, item)
        return
    record = await host.store.get(REMINDERS, item.lane)
    stored = await host.store.session(record.value["sessionId"]) if record else None
    if record is None or stored is None:
        await host.store.write(*(await removal(host.store, record) if record else [Dequeue(item.id)]))
        return
    try:
        await _fire_within_caps(host, meter, record, stored.session, item)
    except (StaleWriteError, HandlerError) as error:
        log.debug("The reminder %s woke nothing: %s", item.lane, error)


async def fire_by_hand(host: Host, reminder: Reminder) -> bool:
    """For a server that fires nothing by itself. Returns whether the session was woken."""
    record = await host.store.get(REMINDERS, key_of(reminder))
    stored = await host.store.session(reminder.session_id)
    if record is None or stored is None:
        raise NotFoundError(f"There is no reminder {reminder.id}.", code="unknown_reminder")
    await _fire(host, record, stored.session)
    wakes = await host.store.lane(REMINDERS, _wake_lane(reminder))
    for item in wakes:
        await _wake(host, item)
    return bool(wakes)


async def cancel_all(host: Host) -> int:
    """Cancel every reminder, and the wakes that have not yet reached their sessions."""
    count = sum(await asyncio.gather(*(cancel(host.store, each) for each in await pending(host.store) if each.armed)))
    left = await host.store.heads(REMINDERS, limit=100_000)
    lanes = [await host.store.lane(REMINDERS, head.lane, limit=10_000) for head in left if head.value is not None]
    await host.store.write(*(Dequeue(item.id) for lane in lanes for item in lane))
    return count


async def _fire_within_caps(host: Host, meter: Meter | None, record: Record, session: Session, item: QueueItem) -> None:
    reminder = from_json(record.value, Reminder)
    if meter is None or not reminder.by_model or session.conversation is None:
        await _fire(host, record, session)
        return
    async with meter.turn(session.channel, session.conversation) as counted:
        if counted is not None:
            await _fire(host, record, session, *counted)
            return
    log.warning("The reminder %s waits until tomorrow: the channel %s is at its cap.", reminder.id, session.channel)
    tomorrow = datetime.fromtimestamp((time.time() // DAY + 1) * DAY, UTC)
    await host.store.write(Dequeue(item.id), *saved(evolve(reminder, due=tomorrow), record.version))


async def _fire(host: Host, record: Record, session: Session, *also: Change) -> None:
    reminder = from_json(record.value, Reminder)
    delete, *dequeue = await removal(host.store, record)
    rest = advanced(reminder, time.time())
    claim = [*also, *dequeue, *([delete] if rest is None else saved(rest, record.version))]
    if reminder.by_model:
        wakes = await model_wakes(host, session.session_id)
        if wakes.value >= MAX_MODEL_WAKES:
            log.warning("Dropped the reminder %s: its session has been woken %s times.", reminder.id, wakes.value)
            await host.store.write(delete, *dequeue)
            return
        claim.append(Put(WAKES, wakes.key, wakes.value + 1, wakes.version, session_id=session.session_id))
    prompt = reminder.prompt
    if reminder.handler is not None:
        handler = host.project.values("reminders").get(reminder.handler)
        if handler is None:
            log.error("Dropped the reminder %s: bot/reminders/%s.py is gone.", reminder.id, reminder.handler)
            await host.store.write(delete, *dequeue)
            return
        # Stored first, so that a crash cannot run the handler a second time.
        await host.store.write(*claim)
        claim = []
        prompt = await run_handler(f"reminder handler {reminder.handler}", handler, reminder, host.context(session))
    if prompt is not None:
        label = f"Reminder {reminder.id}" + ("" if rest is None else ", which repeats")
        wake = {"sessionId": session.session_id, "message": f"[{label}] {prompt}"}
        await host.store.write(*claim, Enqueue(REMINDERS, _wake_lane(reminder), wake, session_id=session.session_id))


async def _wake(host: Host, item: QueueItem) -> None:
    request = Send(message=item.value["message"], session_id=item.value["sessionId"], admission="coalesce")
    try:
        await send_when_admitted(host, request, Origin(), Dequeue(item.id))
    except NotFoundError:
        await host.store.write(Dequeue(item.id))


def _wake_lane(reminder: Reminder) -> str:
    return f"{key_of(reminder)}/wake"
