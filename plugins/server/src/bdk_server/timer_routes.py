"""Lists schedules and reminders, cancels reminders, and under `--dev` fires either by hand.

Every agent gets these routes, so what they need is imported when one is called.
"""

from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Depends

from bdk.errors import NotFoundError
from bdk.host import Host
from bdk.serving import Mount
from bdk.text import shorten
from bdk.timers import Reminder
from bdk.wire import to_json
from bdk_server.access import operator_only


def router(mount: Mount) -> APIRouter:
    routes = APIRouter(tags=["timers"], dependencies=[Depends(operator_only(mount))])
    host = mount.host

    async def list_schedules() -> dict[str, Any]:
        listed = [
            {"id": name, "description": part.info.description, **part.info.details, "nextAt": part.value.next_at()}
            for name, part in host.project.parts.get("schedules", {}).items()
        ]
        return {"ok": True, "schedules": to_json(listed)}

    async def list_reminders() -> dict[str, Any]:
        return {"ok": True, "reminders": to_json(await _armed(host))}

    async def cancel_reminders() -> dict[str, Any]:
        """Cancel every pending reminder of the agent."""
        from bdk_runtime.timers.wakes import cancel_all

        return {"ok": True, "cancelled": await cancel_all(host)}

    async def cancel_reminder(reminder_id: str) -> dict[str, Any]:
        from bdk_runtime.timers.reminders import cancel

        return {"ok": True, "cancelled": int(await cancel(host.store, await _reminder(host, reminder_id)))}

    table: list[tuple[str, str, Callable[..., Any]]] = [
        ("GET", "/v1/schedules", list_schedules),
        ("GET", "/v1/reminders", list_reminders),
        ("DELETE", "/v1/reminders", cancel_reminders),
        ("DELETE", "/v1/reminders/{reminder_id}", cancel_reminder),
    ]
    if mount.server.settings.dev:
        table += [("GET", "/v1/dev/schedules", list_schedules), ("GET", "/v1/dev/reminders", list_reminders)]
        table += _by_hand(host)
    for method, path, endpoint in table:
        routes.add_api_route(path, endpoint, methods=[method], response_model=None)
    return routes


def _by_hand(host: Host) -> list[tuple[str, str, Callable[..., Any]]]:
    async def fire_schedule(schedule_id: str) -> dict[str, Any]:
        from bdk_runtime.timers.schedules import fire

        schedules = host.project.values("schedules")
        if schedule_id not in schedules:
            message = (
                f"There is no schedule '{shorten(schedule_id)}'. This agent has: {', '.join(schedules) or 'none'}."
            )
            raise NotFoundError(message, code="unknown_schedule")
        return {"ok": True, "scheduleId": schedule_id, "sessionId": await fire(host, schedules[schedule_id])}

    async def fire_reminder(reminder_id: str) -> dict[str, Any]:
        return {"ok": True, **await _fire(host, await _reminder(host, reminder_id))}

    async def fire_reminders() -> dict[str, Any]:
        """Fire every pending reminder once."""
        return {"ok": True, "fired": [await _fire(host, reminder) for reminder in await _armed(host)]}

    return [
        ("POST", "/v1/dev/schedules/{schedule_id:path}", fire_schedule),
        ("POST", "/v1/dev/reminders/{reminder_id}", fire_reminder),
        ("POST", "/v1/dev/reminders", fire_reminders),
    ]


async def _fire(host: Host, reminder: Reminder) -> dict[str, Any]:
    from bdk_runtime.timers.wakes import fire_by_hand

    return {"reminderId": reminder.id, "sessionId": reminder.session_id, "woke": await fire_by_hand(host, reminder)}


async def _armed(host: Host) -> list[Reminder]:
    from bdk_runtime.timers.reminders import pending

    return [reminder for reminder in await pending(host.store) if reminder.armed]


async def _reminder(host: Host, reminder_id: str) -> Reminder:
    for reminder in await _armed(host):
        if reminder.id == reminder_id:
            return reminder
    raise NotFoundError(f"There is no pending reminder '{shorten(reminder_id)}'.", code="unknown_reminder")
