"""Fires schedules. A record per schedule holds the time up to which it has been dealt with."""

import asyncio
import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from attrs import frozen

from bdk.errors import describe
from bdk.host import Host, Origin
from bdk.sessions import Send
from bdk.store import ABSENT, Change, Put
from bdk.timers import ScheduleOptions
from bdk_runtime.channels.sending import send_when_admitted
from bdk_runtime.timers.handlers import TIMEOUT, HandlerError, run_handler
from bdk_runtime.timers.times import Cron

SCHEDULES = "schedules"
MIN_GRACE = 60.0
LONGEST_SLEEP = 30.0
"""Bounds the harm when the machine sleeps or its clock is set."""

log = logging.getLogger("bdk.timers")


@frozen
class Schedule:
    name: str
    options: ScheduleOptions
    cron: Cron
    grace: float
    action: str | Callable[..., Any]
    """A prompt, or a handler."""

    def next_at(self) -> datetime:
        return datetime.fromtimestamp(self.cron.after(time.time()), UTC)


async def fire(host: Host, schedule: Schedule, *claim: Change) -> str | None:
    """Returns the id of the session that it started, if any."""
    prompt: str | None
    if isinstance(schedule.action, str):
        prompt = schedule.action
    else:
        if claim:  # Stored first, so that a crash cannot run the handler a second time.
            await host.store.write(*claim)
            claim = ()
        prompt = await run_handler(f"schedule {schedule.name}", schedule.action, host.context())
    if prompt is None:
        return None
    channel, to = schedule.options.channel, schedule.options.to
    attributes = {"schedule": schedule.name} | ({} if to is None else {"to": to})
    origin = Origin(channel=channel or "schedule", attributes=attributes, replies=channel is not None, mode="task")
    receipt = await send_when_admitted(
        host, Send(message=prompt, title=schedule.name), origin, *claim, patience=TIMEOUT
    )
    return receipt.session_id


async def catch_up(host: Host, schedule: Schedule, now: float) -> None:
    """Fire once if a firing has fallen due, within the grace, since the last call."""
    record = await host.store.get(SCHEDULES, schedule.name)
    timing = [schedule.options.cron, schedule.options.zone]

    def done_until(moment: float) -> Put:
        return Put(SCHEDULES, schedule.name, {"timing": timing, "until": moment}, record.version if record else ABSENT)

    if record is None or record.value["timing"] != timing:
        await host.store.write(done_until(now))
        return
    until: float = record.value["until"]
    if schedule.cron.after(until) > now:
        return
    if schedule.cron.after(max(until, now - max(schedule.grace, MIN_GRACE))) > now:
        log.warning("The schedule %s was due while no server ran it, too long ago to make up.", schedule.name)
        await host.store.write(done_until(now))
        return
    await fire(host, schedule, done_until(now))


async def attempt(host: Host, schedule: Schedule, errors: dict[str, str]) -> float:
    """Fire a schedule if it is due. Returns when to call again. `errors` gets its last failure, by name."""
    now = time.time()
    try:
        await catch_up(host, schedule, now)
    except Exception as error:
        errors[schedule.name] = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}: {describe(error)}"
        if not isinstance(error, HandlerError):
            log.error("The schedule %s could not fire: %s", schedule.name, describe(error))
            return min(schedule.cron.after(now), now + LONGEST_SLEEP)
    return schedule.cron.after(now)


async def keep(host: Host, schedule: Schedule, stopping: asyncio.Event, errors: dict[str, str]) -> None:
    """Fire a schedule until `stopping` is set."""
    while not stopping.is_set():
        due = await attempt(host, schedule, errors)
        try:
            await asyncio.wait_for(stopping.wait(), min(due - time.time(), LONGEST_SLEEP))
        except TimeoutError:
            continue
