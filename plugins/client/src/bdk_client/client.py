"""`Target` over HTTP."""

from collections.abc import AsyncGenerator, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from bdk.clock import new_id
from bdk.errors import InvalidError
from bdk.events import Event
from bdk.sessions import Receipt, Send, Session, SessionPage, TotalCost
from bdk.target import Artifact, LogPage, Target, ToolOutcome
from bdk.trajectory import CostReport
from bdk.wire import from_json, to_json
from bdk_client import DEFAULT_URL
from bdk_client.connection import READ_TIMEOUT, Connection
from bdk_client.failures import NOT_JSON, not_an_agent
from bdk_client.following import download, follow

if TYPE_CHECKING:  # Most commands need none of these, and defining them takes a twentieth of such a command.
    from bdk.info import ProjectInfo, SkillContent, ToolInfo

T = TypeVar("T")


class Client(Target):
    """One agent on a running server. `url` includes the slug, if the server has slugs.

    Once the server has answered, an outage of up to `patience` seconds is ridden out.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        bearer_token: str | None = None,
        headers: Mapping[str, str] = {},
        patience: float = 30,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        credential = {"Authorization": f"Bearer {bearer_token.strip()}"} if bearer_token else {}
        self.headers: Mapping[str, str] = {**credential, **headers}
        """What every request carries, for a pack that proxies to the agent."""
        self._connection = Connection(url, self.headers, patience, transport)
        self.url = self._connection.url

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._connection.aclose()

    async def request(
        self,
        method: str,
        path: str,
        *,
        json: object = None,
        params: Mapping[str, Any] = {},
        headers: Mapping[str, str] = {},
        repeatable: bool | None = None,
        timeout: float | None = READ_TIMEOUT,
    ) -> Any:
        """The JSON that any route under the agent's URL answers with, or `None` for an empty body.

        A request that may have arrived is sent again only if `repeatable`, which by default only a GET is.
        """
        repeatable = method.upper() == "GET" if repeatable is None else repeatable
        response = await self._connection.open(
            method, path, json=json, params=params, headers=headers, repeatable=repeatable, timeout=timeout
        )
        try:
            return msgspec.json.decode(response.content or b"null")
        except NOT_JSON:
            raise not_an_agent(response.url) from None

    async def relay(
        self, path: str, content: bytes, headers: Mapping[str, str], *, method: str = "POST", stream: bool = False
    ) -> httpx.Response:
        """Send `content` once, for a proxy: the answer is returned whatever its status, however long it takes.

        With `stream`, its body may be unread, and the caller closes it.
        """
        return await self._connection.relay(method, path, content, headers, stream)

    async def send(self, request: Send) -> Receipt:
        body = {name: value for name, value in to_json(request).items() if value is not None}
        session_id = body.pop("sessionId", None)
        path = "/v1/session" if session_id is None else _session_path(session_id)
        headers = {"Idempotency-Key": body.pop("idempotencyKey", None) or new_id("send")}
        return self._parse(await self.request("POST", path, json=body, headers=headers, repeatable=True), Receipt)

    def batches(
        self, session_id: str, start_index: int = 0, *, until_idle: bool = False
    ) -> AsyncGenerator[list[Event], None]:
        path = f"{_session_path(session_id)}/stream"
        return follow(
            self._connection, path, start_index, until_idle=until_idle, session=lambda: self.session(session_id)
        )

    def pages(self, session_id: str, start_index: int = 0) -> AsyncGenerator[list[Event], None]:
        return download(self._connection, f"{_session_path(session_id)}/events", start_index)

    async def cost(self, session_id: str) -> CostReport:
        return self._parse(await self.request("GET", f"{_session_path(session_id)}/cost"), CostReport)

    async def stop(self, session_id: str, *, drop_waiting: bool = False) -> bool:
        answer = await self.request("POST", f"{_session_path(session_id)}/stop", json={"dropWaiting": drop_waiting})
        return self._parse(answer, bool, "stopped")

    async def answer(self, session_id: str, call_id: str, *, approved: bool, reason: str | None = None) -> None:
        # The model's provider chose the id, which may hold slashes, as base64 does.
        escaped = "%2F".join(part and _segment(part) for part in call_id.split("/"))
        path = f"{_session_path(session_id)}/approvals/{escaped}"
        await self.request("POST", path, json={"approved": approved, "reason": reason})

    async def session(self, session_id: str) -> Session:
        return self._parse(await self.request("GET", _session_path(session_id)), Session)

    async def sessions(self, *, limit: int = 100, cursor: str | None = None, search: str | None = None) -> SessionPage:
        params = {"limit": limit, "cursor": cursor, "search": search}
        return self._parse(await self.request("GET", "/v1/sessions", params=params), SessionPage)

    async def total_cost(self) -> TotalCost:
        return self._parse(await self.request("GET", "/v1/sessions/cost"), TotalCost)

    async def delete(self, session_id: str) -> None:
        await self.request("DELETE", _session_path(session_id))

    async def prune(self, before: datetime) -> int:
        answer = await self.request("POST", "/v1/sessions/prune", json={"before": before.isoformat()}, timeout=None)
        return self._parse(answer, int, "deleted")

    async def call_tool(
        self, name: str, arguments: Any, *, session_id: str | None = None, approved: bool = False
    ) -> ToolOutcome:
        body = {"input": arguments, "sessionId": session_id, "approved": approved}
        answer = await self.request("POST", f"/v1/tools/{_segment(name)}", json=body, timeout=None)
        return self._parse(answer, ToolOutcome)

    async def info(self) -> "ProjectInfo":
        from bdk.info import ProjectInfo

        return self._parse(await self.request("GET", "/v1/info"), ProjectInfo)

    async def tools(self) -> "list[ToolInfo]":
        from bdk.info import ToolInfo

        return self._parse(await self.request("GET", "/v1/tools"), list[ToolInfo], "tools")

    async def skill(self, name: str) -> "SkillContent":
        from bdk.info import SkillContent

        return self._parse(await self.request("GET", f"/v1/skills/{_segment(name)}"), SkillContent)

    async def artifacts(
        self, *, session_id: str | None = None, kind: str | None = None, limit: int = 100
    ) -> list[Artifact]:
        params = {"sessionId": session_id, "kind": kind, "limit": limit}
        return self._parse(await self.request("GET", "/v1/artifacts", params=params), list[Artifact], "artifacts")

    async def artifact_content(self, artifact_id: str) -> tuple[str, bytes]:
        response = await self._connection.open("GET", f"/v1/artifacts/{_segment(artifact_id)}/content", repeatable=True)
        return response.headers.get("content-type", "application/octet-stream"), response.content

    async def logs(self, after: int = 0) -> LogPage:
        return self._parse(await self.request("GET", "/v1/logs", params={"after": after}), LogPage)

    def _parse(self, answer: Any, kind: type[T], key: str | None = None) -> T:
        try:
            return from_json(answer[key] if key else answer, kind)
        except (InvalidError, KeyError, TypeError):
            raise not_an_agent(httpx.URL(self.url)) from None


def _session_path(session_id: str) -> str:
    return f"/v1/session/{_segment(session_id)}"


def _segment(name: str) -> str:
    """Servers decode a path before they route it, so quoting alone would not keep these from naming another route."""
    if name in ("", ".", "..") or "/" in name:
        raise InvalidError(f"{name!r} is not a valid name or id.")
    return quote(name, safe="", errors="replace")
