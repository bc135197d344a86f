"""The `Target` of an agent in this process, limited to what one caller may do."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime
from typing import TYPE_CHECKING, Any

from bdk.clock import timestamp
from bdk.errors import InvalidError
from bdk.events import Event
from bdk.host import Origin
from bdk.info import ProjectInfo, SkillContent, ToolInfo
from bdk.sessions import MAX_LABEL_CHARS, MAX_PAGE, Caller, Receipt, Send, Session, SessionPage
from bdk.target import Artifact, Target, ToolOutcome
from bdk_runtime.direct_calls import call_directly
from bdk_runtime.sessions.intake import check_access
from bdk_runtime.sessions.reading import read_log
from bdk_runtime.sessions.requests import Answer, Stop, check_text

if TYPE_CHECKING:
    from bdk_runtime.host import AgentHost

MAX_REASON_CHARS = 10_000


class LocalTarget(Target):
    def __init__(self, host: "AgentHost", caller: Caller) -> None:
        self.host = host
        self.caller = caller

    async def send(self, request: Send) -> Receipt:
        return await self.host.send(request, Origin(caller=self.caller))

    async def batches(
        self, session_id: str, start_index: int = 0, *, until_idle: bool = False
    ) -> AsyncGenerator[list[Event], None]:
        if not self.caller.is_operator:
            await self.session(session_id)
        async with aclosing(
            read_log(self.host.logs, session_id, max(start_index, 0), until_idle=until_idle)
        ) as batches:
            async for batch in batches:
                yield batch

    async def pages(self, session_id: str, start_index: int = 0) -> AsyncGenerator[list[Event], None]:
        await self.session(session_id)
        index = max(start_index, 0)
        while page := await self.host.store.events(session_id, index):
            index = page[-1].index + 1
            yield page
            await asyncio.sleep(0)  # A long log must not hold up other callers.
        if not (log := self.host.logs.active(session_id)):
            await self.session(session_id)  # A log that was deleted meanwhile must not pass for a whole one.
        elif unstored := log.recent(index):
            yield unstored

    async def stop(self, session_id: str, *, drop_waiting: bool = False) -> bool:
        await self.session(session_id)
        return bool(await self.host.desk.submit(Stop(session_id, drop_waiting)))

    async def answer(self, session_id: str, call_id: str, *, approved: bool, reason: str | None = None) -> None:
        check_text("reason", reason, MAX_REASON_CHARS)
        await self.session(session_id)
        await self.host.desk.submit(Answer(session_id, call_id, approved, self.caller.principal, reason))

    async def session(self, session_id: str) -> Session:
        check_text("session id", session_id, MAX_LABEL_CHARS)
        session = await self.host.logs.describe(session_id)
        check_access(session, self.caller)
        return session

    async def sessions(self, *, limit: int = 100, cursor: str | None = None, search: str | None = None) -> SessionPage:
        check_text("search", search, MAX_LABEL_CHARS)
        check_text("cursor", cursor, MAX_LABEL_CHARS)
        updated_at, _, session_id = (cursor or "").partition("~")
        if cursor and not session_id:
            raise InvalidError("That is not a cursor from a listing of sessions.")
        limit = max(1, min(limit, MAX_PAGE))
        found = await self.host.store.sessions(
            limit=limit + 1,
            principal=None if self.caller.is_operator else self.caller.principal,
            before=(updated_at, session_id) if cursor else None,
            search=search,
        )
        page = [stored.session for stored in found[:limit]]
        return SessionPage(page, f"{page[-1].updated_at}~{page[-1].session_id}" if len(found) > limit else None)

    async def delete(self, session_id: str) -> None:
        await self.session(session_id)
        await self.host.desk.remove(session_id)

    async def prune(self, before: datetime) -> int:
        from bdk_runtime.sessions.pruning import prune

        return await prune(self, timestamp(before))

    async def call_tool(
        self, name: str, arguments: Any, *, session_id: str | None = None, approved: bool = False
    ) -> ToolOutcome:
        session = await self.session(session_id) if session_id else None
        return await call_directly(self.host, self.caller, name, arguments, session, approved=approved)

    async def info(self) -> ProjectInfo:
        return self.host.project.info()

    async def tools(self) -> list[ToolInfo]:
        return [ToolInfo.of(tool) for tool in (await self.host.tools(self.host.project, None)).values()]

    async def skill(self, name: str) -> SkillContent:
        from bdk_runtime.skills import skill_content

        return skill_content(self.host.project, name)

    async def artifacts(
        self, *, session_id: str | None = None, kind: str | None = None, limit: int = 100
    ) -> list[Artifact]:
        from bdk_runtime.data.artifacts import list_artifacts

        return await list_artifacts(self.host.store, self.caller, session_id=session_id, kind=kind, limit=limit)

    async def artifact_content(self, artifact_id: str) -> tuple[str, bytes]:
        from bdk_runtime.data.artifacts import artifact_content

        return await artifact_content(self.host.store, self.caller, artifact_id)
