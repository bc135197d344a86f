from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
from attrs import frozen
from cleo.helpers import argument

from bdk.cli.options import flag_option, value_option
from bdk.cli.output import encode
from bdk.errors import UsageError
from bdk.sessions import Send
from bdk.target import Target
from bdk.trajectory import Trajectory, Turns
from bdk_sessions.commands.base import AS_OF, DRY_RUN, StoredSessionCommand
from bdk_sessions.commands.starts import Started, start
from bdk_sessions.summaries import compact, counted
from bdk_sessions.traces import Trace


@frozen
class EventList:
    session_id: str
    events: list[dict[str, Any]]


@frozen
class Saved:
    session_id: str
    trace: Path
    event_count: int

    def __str__(self) -> str:
        return f"Saved {counted(self.event_count, 'event')} in {self.trace}"


class ShowSession(StoredSessionCommand[Trajectory | EventList | Saved | Started]):
    """Prints a session's trajectory. With --message, starts or continues a session and returns on acceptance."""

    arguments = [argument("sessionId", "The session. With --message, leave it out to start one.", optional=True)]
    options = [
        flag_option("text", "Print the trajectory as text, which is the default."),
        flag_option("events", "Print every event, as JSON."),
        value_option("out", "Save the events as NDJSON in this file."),
        value_option("message", "Send this, and do not wait for its turn."),
        DRY_RUN,
        AS_OF,
    ]

    async def perform(self) -> Trajectory | EventList | Saved | Started:
        self.exclusive("json", "text", "events")
        if self.option("message") is not None:
            return await self._start()
        if unused := sorted(self.given & {"dry-run", "as-of"}):
            raise UsageError(f"--{unused[0]} needs --message.")
        if (session_id := self.argument("sessionId")) is None:
            raise UsageError("Name a session. bdk sessions lists them.")
        async with self.target() as target:
            if path := self.path_option("out"):
                return await _save(target, session_id, path)
            if self.option("events"):
                return EventList(session_id, msgspec.to_builtins(await target.events(session_id)))
            turns = Turns()
            async for page in target.pages(session_id):
                turns.add(page)
        return turns.trajectory()

    def render(self, result: Trajectory | EventList | Saved | Started) -> str:
        if isinstance(result, EventList):
            return encode(result, "json")
        return compact(result) if isinstance(result, Trajectory) else str(result)

    async def _start(self) -> Started:
        for flag in ("events", "out", "local"):
            self.exclusive("message", flag)
        if not self.option("message").strip():
            raise UsageError("The message is empty.")
        request = Send(
            message=self.option("message"),
            session_id=self.argument("sessionId"),
            dry_run=self.option("dry-run"),
            as_of=self.instant_option("as-of"),
        )
        async with self.target() as target:
            return await start(target, request)


async def _save(target: Target, session_id: str, path: Path) -> Saved:
    await target.session(session_id)  # A mistyped id must not empty the file.
    count = 0
    with closing(Trace()) as trace:
        trace.open(path)
        async for page in target.pages(session_id):
            trace.show(page)
            count += len(page)
    return Saved(session_id, path, count)
