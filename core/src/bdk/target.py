"""The one protocol for talking to an agent, wherever it runs."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime
from typing import TYPE_CHECKING, Any

from attrs import frozen

from bdk.errors import UnsupportedError
from bdk.events import Event
from bdk.sessions import MAX_PAGE, Receipt, Send, Session, SessionPage, TotalCost
from bdk.usage import Cost, Usage

if TYPE_CHECKING:
    from bdk.info import ProjectInfo, SkillContent, ToolInfo
    from bdk.trajectory import CostReport


@frozen(kw_only=True)
class ToolOutcome:
    """`ok` says that the call was made; `is_error`, that the tool failed."""

    ok: bool = True
    tool_name: str
    call_id: str
    is_error: bool
    result: Any
    duration_ms: int


@frozen(kw_only=True)
class Artifact:
    id: str
    kind: str
    title: str
    session_id: str | None
    media_type: str
    size: int
    data: Any = None
    created_at: str
    updated_at: str


@frozen
class LogPage:
    """Each entry has `seq`, `at`, `level`, `logger` and `message`. `next` is the `after` that gives what follows."""

    entries: list[dict[str, Any]]
    next: int
    ok: bool = True


class Target(ABC):
    """An agent, as one caller may use it. Failures are `BdkError`s."""

    @abstractmethod
    async def send(self, request: Send) -> Receipt:
        """Returns once the message is stored. The turn runs whether or not anyone listens."""

    def is_managed_start(self, request: Send) -> bool:
        """Whether `bdk run` should return once this message is accepted, rather than wait for its turn."""
        return False

    @abstractmethod
    def batches(
        self, session_id: str, start_index: int = 0, *, until_idle: bool = False
    ) -> AsyncGenerator[list[Event], None]:
        """Replay events from `start_index`, then follow. A turn parked for an approval counts as idle."""

    async def stream(
        self, session_id: str, start_index: int = 0, *, until_idle: bool = False
    ) -> AsyncGenerator[Event, None]:
        """`batches`, an event at a time."""
        async with aclosing(self.batches(session_id, start_index, until_idle=until_idle)) as batches:
            async for batch in batches:
                for event in batch:
                    yield event

    @abstractmethod
    def pages(self, session_id: str, start_index: int = 0) -> AsyncGenerator[list[Event], None]:
        """The log so far, in parts of bounded size."""

    async def events(self, session_id: str) -> list[Event]:
        """`pages`, all in memory at once."""
        return [event async for page in self.pages(session_id) for event in page]

    async def cost(self, session_id: str) -> "CostReport":
        """Tokens and estimated cost, by turn."""
        from bdk.trajectory import CostReport

        return await CostReport.of(session_id, self.pages(session_id))

    @abstractmethod
    async def stop(self, session_id: str, *, drop_waiting: bool = False) -> bool:
        """Cancel the turn, and with `drop_waiting` the one behind it. Returns whether there was one."""

    @abstractmethod
    async def answer(self, session_id: str, call_id: str, *, approved: bool, reason: str | None = None) -> None:
        """Settle an approval."""

    @abstractmethod
    async def session(self, session_id: str) -> Session: ...

    @abstractmethod
    async def sessions(self, *, limit: int = 100, cursor: str | None = None, search: str | None = None) -> SessionPage:
        """Most recently updated first, without subagents' sessions. `search` is part of a title or an id."""

    async def each_session(
        self, *, page_size: int = MAX_PAGE, search: str | None = None, updated_since: str = ""
    ) -> AsyncGenerator[Session, None]:
        """All of `sessions`, fetched as they are needed. `updated_since` is a timestamp, or the start of one."""
        cursor = None
        while True:
            page = await self.sessions(limit=min(page_size, MAX_PAGE), cursor=cursor, search=search)
            for session in page.sessions:
                if session.updated_at < updated_since:
                    return
                yield session
            if not (cursor := page.next_cursor):
                return
            await asyncio.sleep(0)  # Many sessions must not hold up other callers.

    async def total_cost(self) -> TotalCost:
        count, usage, cost, priced, unpriced = 0, Usage(), Cost(), 0.0, 0
        async for session in self.each_session():
            count, usage, cost = count + 1, usage + session.usage, cost + session.cost
            priced += session.cost.total_usd or 0
            unpriced += session.cost.total_usd is None
        return TotalCost(count, usage, cost, priced, unpriced)

    @abstractmethod
    async def delete(self, session_id: str) -> None:
        """Stop the session, and remove it with its workspace and all that is kept for it."""

    @abstractmethod
    async def prune(self, before: datetime) -> int:
        """Delete the sessions that have had no turn running or parked since `before`. Returns how many."""

    @abstractmethod
    async def call_tool(
        self, name: str, arguments: Any, *, session_id: str | None = None, approved: bool = False
    ) -> ToolOutcome:
        """Run a tool without the model. One that needs approval runs only if the operator passes `approved`."""

    @abstractmethod
    async def info(self) -> "ProjectInfo": ...

    @abstractmethod
    async def tools(self) -> "list[ToolInfo]":
        """Unlike `info`, this includes the tools of live connections."""

    @abstractmethod
    async def skill(self, name: str) -> "SkillContent": ...

    @abstractmethod
    async def artifacts(
        self, *, session_id: str | None = None, kind: str | None = None, limit: int = 100
    ) -> list[Artifact]: ...

    @abstractmethod
    async def artifact_content(self, artifact_id: str) -> tuple[str, bytes]:
        """The media type and the bytes."""

    async def logs(self, after: int = 0) -> LogPage:
        """The server's recent log entries, past the cursor `after`."""
        raise UnsupportedError("Only a running server keeps logs. Name one with --url.")
