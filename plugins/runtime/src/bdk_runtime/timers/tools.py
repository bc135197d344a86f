"""The tools that `Agent(tools=["reminders"])` gives the model."""

from typing import Any

from bdk.context import Context
from bdk.errors import BdkError, ToolError
from bdk.timers import Reminder
from bdk.times import read_duration
from bdk.tools import tool
from bdk_runtime.timers.reminders import StoredReminders
from bdk_runtime.timers.wakes import MAX_MODEL_WAKES, model_wakes

MAX_PENDING = 20
MIN_EVERY = 60


@tool
async def reminders_create(
    prompt: str,
    ctx: Context,
    delay: str | None = None,
    at: str | None = None,
    every: str | None = None,
    cron: str | None = None,
    zone: str = "UTC",
    times: int | None = None,
) -> dict[str, Any]:
    """Have a message sent to you later in this conversation. Give exactly one of delay, at, every and cron.

    Args:
        prompt: What you will be told then. For a repeating reminder, say when to cancel it.
        delay: Once, after this long, such as 30m, 2h or 1d.
        at: Once, at this ISO 8601 time.
        every: Repeatedly, at this interval, such as 1h.
        cron: Repeatedly, on this five-field cron expression.
        zone: The time zone of at and cron, such as Europe/Paris.
        times: Stop repeating after this many firings.
    """
    try:
        if len(await _own(ctx)) >= MAX_PENDING:
            raise ToolError(f"This conversation has {MAX_PENDING} reminders, which is the limit. Cancel one first.")
        if every and read_duration(every) < MIN_EVERY:
            raise ToolError("every must be a minute or more.")
        wakes = ctx.session and await model_wakes(ctx.host, ctx.session.root_id or ctx.session.session_id)
        if wakes and wakes.value >= MAX_MODEL_WAKES:
            raise ToolError(f"Reminders have woken this conversation {MAX_MODEL_WAKES} times, which is the limit.")
        # Models often fill an unused parameter with an empty string.
        reminder = await StoredReminders(ctx, by_model=True).set(
            prompt,
            delay=delay or None,
            at=at or None,
            every=every or None,
            cron=cron or None,
            zone=zone or "UTC",
            times=times if every or cron or times != 1 else None,
        )
    except BdkError as error:
        raise ToolError(error.message) from None
    return _shown(reminder)


@tool(effect="read")
async def reminders_list(ctx: Context) -> dict[str, Any]:
    """The time now, and the reminders that you have set in this conversation."""
    return {"now": ctx.now().isoformat(timespec="seconds"), "reminders": [_shown(item) for item in await _own(ctx)]}


@tool(effect="idempotent")
async def reminders_cancel(reminder_id: str, ctx: Context) -> str:
    """Cancel a reminder that you have set in this conversation."""
    if reminder_id in [reminder.id for reminder in await _own(ctx)] and await StoredReminders(ctx).cancel(reminder_id):
        return f"Cancelled {reminder_id}."
    raise ToolError(f"You have no reminder {reminder_id} here. It may have fired already.")


async def _own(ctx: Context) -> list[Reminder]:
    """Those that code has set are not the model's to see or cancel."""
    return [reminder for reminder in await StoredReminders(ctx).list() if reminder.by_model]


def _shown(reminder: Reminder) -> dict[str, Any]:
    shown = {
        "id": reminder.id,
        "prompt": reminder.prompt,
        "due": reminder.due.isoformat(timespec="seconds"),
        "everySeconds": reminder.every,
        "cron": reminder.cron and f"{reminder.cron} ({reminder.zone})",
        "timesLeft": reminder.times and reminder.times - reminder.fired,
    }
    return {key: value for key, value in shown.items() if value is not None}


REMINDER_TOOLS = [reminders_create, reminders_list, reminders_cancel]
