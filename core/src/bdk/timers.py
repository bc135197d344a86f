"""Work that starts without a message: the decorators of `bot/schedules/` and `bot/reminders/`, and `ctx.reminders`."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, Protocol, TypeVar

from attrs import frozen

from bdk.times import Duration
from bdk.tools import mark_on

Function = TypeVar("Function", bound=Callable[..., Any])


@frozen(kw_only=True)
class ScheduleOptions:
    cron: str
    zone: str = "UTC"
    grace: Duration = "1h"
    """How late a firing may be and still happen."""
    channel: str | None = None
    """With `to`, where the session's answer is posted."""
    to: str | None = None


def schedule(
    cron: str, *, zone: str = "UTC", grace: Duration = "1h", channel: str | None = None, to: str | None = None
) -> Callable[[Function], Function]:
    """Call a function with `(ctx)` at these times. Text that it returns is the prompt of a new task session."""
    if not isinstance(cron, str):
        raise TypeError('@schedule needs a cron expression, as in @schedule("0 9 * * 1-5")')

    def mark(function: Function) -> Function:
        options = ScheduleOptions(cron=cron, zone=zone, grace=grace, channel=channel, to=to)
        function.__bdk_schedule__ = options  # type: ignore[attr-defined]
        return function

    return mark


def reminder(function: Function) -> Function:
    """Call a function with `(reminder, ctx)` when a reminder names its file. Text that it returns wakes the session."""
    function.__bdk_reminder__ = True  # type: ignore[attr-defined]
    return function


def schedule_options(value: object) -> ScheduleOptions | None:
    """What `@schedule` was given, if `value` is a function that it marked."""
    options = mark_on(value, "__bdk_schedule__")
    return options if isinstance(options, ScheduleOptions) else None


def is_reminder_handler(value: object) -> bool:
    return mark_on(value, "__bdk_reminder__") is True


@frozen(kw_only=True)
class Reminder:
    id: str
    session_id: str
    due: datetime
    """When it fires next."""
    name: str | None = None
    prompt: str | None = None
    handler: str | None = None
    args: Any = None
    every: float | None = None
    """Seconds."""
    cron: str | None = None
    zone: str = "UTC"
    times: int | None = None
    """How often a repeating reminder fires in all."""
    fired: int = 0
    by_model: bool = False
    armed: bool = True
    """One that was set in an eval or a dry run can be listed and cancelled, but never fires."""


class Reminders(Protocol):
    """Each method works on the context's own session, unless it is given another."""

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
        """Give `prompt` or `handler`, and one of `delay`, `at`, `every` and `cron`. Reusing a `name` replaces."""

    async def list(self, *, session_id: str | None = None) -> Sequence[Reminder]:
        """Soonest first."""

    async def cancel(self, id_or_name: str, *, session_id: str | None = None) -> bool:
        """Returns whether there was such a reminder."""
