"""Operations on one agent: its errors, logs, tools and sessions."""

import heapq
from typing import Any, Literal, get_args

from bdk.events import DELTAS
from bdk.sessions import Session
from bdk.wire import to_json
from bdk_diagnostics.bounds import page
from bdk_diagnostics.definition import KIND
from bdk_diagnostics.inside import process
from bdk_diagnostics.inside.scope import Cursor, Json, Limit, Scope, shown

Level = Literal["debug", "info", "warning", "error", "critical"]
_SESSION_FIELDS = ("sessionId", "title", "status", "channel", "turnCount", "cost", "updatedAt")


async def errors(scope: Scope, limit: Limit = 20) -> Json:
    """Recent failures, newest first: tool calls with their arguments and tracebacks, turns, and logged errors."""
    failures = list(scope.activity.failures)
    told = {each.get("exception") for each in failures} - {None}
    logged = [
        {"kind": "log", **entry}
        for entry in _from_level(scope.mount.logs().entries, "warning")
        if entry.get("exception") not in told and not entry["message"].startswith("Turn failed: ")
    ]
    found = page(heapq.merge(failures[::-1], logged[::-1], key=lambda each: each["at"], reverse=True), limit)
    return {"errors": found, "more": len(found) < len(failures) + len(logged)}


async def logs(
    scope: Scope, level: Level = "debug", text: str = "", after: Cursor | None = None, limit: Limit = 50
) -> Json:
    """The latest log entries of at least `level` that hold `text`. Pass `next` as `after` to get what follows."""
    ring = scope.mount.logs(after or 0)
    wanted = text.casefold()
    matches = [each for each in _from_level(ring.entries, level) if any(wanted in _text(v) for v in each.values())]
    entries = page(reversed(matches), limit)[::-1] if after is None else page(matches, limit)
    more = len(entries) < len(matches)
    return {"entries": entries, "more": more, "next": entries[-1]["seq"] if more and after is not None else ring.next}


async def metrics(scope: Scope) -> Json:
    """Turns, tokens, and each tool's calls, errors and time since the server started, with CPU and memory."""
    activity = scope.activity
    active = len(await scope.mount.host.store.held_sessions())
    counts = {"turns": {**activity.turns, "active": active}, "usage": activity.usage, "tools": activity.tools}
    return {"since": scope.endpoint.started_at, **counts, "process": process.resources()}


async def tools(scope: Scope, search: str = "", start: Cursor = 0, limit: Limit = 100) -> Json:
    """The agent's tools whose name holds `search`, with schema, effect and file. Pass `next` as `start` for more."""
    found = [each for each in await scope.mount.host.target().tools() if search.casefold() in _text(each.name)]
    taken = page((shown(to_json(each)) for each in found[start:]), limit)
    return {"tools": taken, "next": start + len(taken) if start + len(taken) < len(found) else None}


async def sessions(scope: Scope, search: str | None = None, cursor: str | None = None, limit: Limit = 20) -> Json:
    """Sessions, latest first. `search` is part of a title or an id. Pass `next` as `cursor` for older ones."""
    found = await scope.mount.host.target().sessions(limit=limit, cursor=cursor, search=search)
    return {"sessions": [_summary(session) for session in found.sessions], "next": found.next_cursor}


async def session_events(scope: Scope, session: str, start: Cursor = 0, limit: Limit = 100) -> Json:
    """A session's events from the index `start`, without text deltas. Pass `next` as `start` for the rest."""
    host = scope.mount.host
    found = await host.target().session(session)
    events: list[Any] = []
    while len(events) <= limit and (batch := await host.store.events(session, start)):
        events += [event for event in batch if event.type not in DELTAS]
        start = batch[-1].index + 1
    taken = page(map(shown, events), limit)
    following = events[len(taken)].index if len(taken) < len(events) else None
    return {"session": _summary(found), "events": taken, "next": following}


async def project_operations(scope: Scope) -> Json:
    """The operations in the project's bot/operations/, each with its toolset and schema."""
    return {"operations": [each.describe() for each in scope.mount.host.project.values(KIND).values()]}


async def call_tool(scope: Scope, tool: str, arguments: dict[str, Any] | None = None) -> Any:
    """Run one of the agent's tools for real, without the model. One that needs approval is refused."""
    return to_json(await scope.mount.host.target().call_tool(tool, arguments or {}))


async def stop_session(scope: Scope, session: str) -> Json:
    """Cancel the turn that a session is running."""
    return {"stopped": await scope.mount.host.target().stop(session)}


async def delete_session(scope: Scope, session: str) -> Json:
    """Delete a session for good, with its workspace."""
    await scope.mount.host.target().delete(session)
    return {"deleted": session}


def _summary(session: Session) -> Json:
    whole = to_json(session)
    awaited = [approval.tool_name for approval in session.approvals[:10]]
    return {name: whole[name] for name in _SESSION_FIELDS} | {"awaitingApproval": awaited}


def _from_level(entries: list[Json], level: Level) -> list[Json]:
    lower = get_args(Level)[: get_args(Level).index(level)]
    return [entry for entry in entries if entry["level"] not in lower]


def _text(value: object) -> str:
    return str(value).casefold()
