"""Everything that a coding agent sends during a prompt, in order, for the steps to take from."""

import asyncio
import logging
from collections.abc import Collection
from typing import Any

from acp import RequestError, schema
from attrs import frozen

from bdk.clock import new_id
from bdk.models import ToolCall, ToolResult
from bdk.text import shorten
from bdk_acp.engine.calls import OwnCall, choose
from bdk_acp.messages import checked, text_of

REQUEST = "acp_request_"

logger = logging.getLogger("bdk.acp")


@frozen
class Chunk:
    text: str
    is_thought: bool


class Inbox:
    def __init__(self, our_tools: Collection[str], allowed: Collection[str], grants: list[tuple[str, Any]]) -> None:
        self.items: asyncio.Queue[Chunk | ToolCall | asyncio.Task[Any]] = asyncio.Queue()
        """A task is the prompt, which has ended."""
        self.is_open = False
        """False outside a prompt, as when a loaded session is replayed."""
        self._our_tools, self._allowed, self._grants = our_tools, allowed, grants
        self._by_their_id: dict[str, OwnCall] = {}
        self._own: dict[str, OwnCall] = {}
        self._results: dict[str, asyncio.Future[ToolResult]] = {}
        self._permissions: dict[str, asyncio.Future[bool | None]] = {}
        self._changed = asyncio.Event()

    async def handle(self, method: str, params: Any, is_notification: bool) -> Any:
        if method == "session/request_permission":
            return await self._ask(checked(schema.RequestPermissionRequest, params))
        if not is_notification:
            raise RequestError.method_not_found(method)
        if method == "session/update" and self.is_open:
            try:
                self._update(params)
            except ValueError as error:
                logger.warning("An update from the coding agent is left out: %s", shorten(str(error), 300))
        return None

    async def call_tool(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        """Have the runtime run one of the agent's tools."""
        call = ToolCall(new_id("call"), name, arguments)
        if not self.is_open:
            return _interrupted(call.call_id)
        result = self._results[call.call_id] = asyncio.Future[ToolResult]()
        self.items.put_nowait(call)
        self._changed.set()
        return await asyncio.shield(result)

    def deliver(self, result: ToolResult) -> bool:
        """Returns false if the coding agent needs this result but has stopped waiting for it."""
        self._own.pop(result.call_id, None)
        if permission := self._permissions.pop(result.call_id, None):
            permission.set_result(False)
        if waiting := self._results.pop(result.call_id, None):
            waiting.set_result(result)
        return waiting is not None

    async def allow(self, call_id: str) -> OwnCall | None:
        """Returns when the call has finished, or when the coding agent, which may need that first, waits for us."""
        if permission := self._permissions.pop(call_id, None):
            permission.set_result(True)
        own = self._own.get(call_id)
        while own and not own.is_finished:
            if self._permissions or self._results:
                own.logged_as = None if own.logged_as == call_id else own.logged_as
                break
            self._changed.clear()
            await self._changed.wait()
        return own

    def end_prompt(self, prompt: asyncio.Task[Any]) -> None:
        for own in self._by_their_id.values():
            self._log(own)
        self.release()
        self.items.put_nowait(prompt)

    def release(self) -> None:
        """Answer all that is open as cancelled."""
        self.is_open = False
        for call_id, result in self._results.items():
            result.set_result(_interrupted(call_id))
        for call_id, permission in self._permissions.items():
            permission.set_result(None)
            del self._own[call_id]
        for own in self._by_their_id.values():
            own.is_finished = True
        self._changed.set()
        self._results, self._permissions, self._by_their_id = {}, {}, {}

    def _update(self, params: object) -> None:
        match params:
            case {"update": {"sessionUpdate": "agent_message_chunk" | "agent_thought_chunk" as kind} as update}:
                text = text_of(checked(schema.ContentChunk, update)["content"])
                self.items.put_nowait(Chunk(text, kind == "agent_thought_chunk"))
            case {"update": {"sessionUpdate": "tool_call" | "tool_call_update"} as update}:
                if (own := self._track(checked(schema.ToolCallUpdate, update))).is_finished:
                    self._log(own)
                    self._changed.set()

    def _track(self, update: dict[str, Any]) -> OwnCall:
        own = self._by_their_id.get(update["toolCallId"])
        if own is None:
            own = self._by_their_id[update["toolCallId"]] = OwnCall(update, self._our_tools)
        own.update(update)
        return own

    def _log(self, own: OwnCall) -> None:
        if not (own.logged_as or own.is_ours):
            self._queue(own, f"acp_{own.kind}")

    def _queue(self, own: OwnCall, name: str) -> str:
        call = ToolCall(new_id("call"), name, own.args)
        self._own[call.call_id], own.logged_as = own, call.call_id
        self.items.put_nowait(call)
        self._changed.set()
        return call.call_id

    async def _ask(self, request: dict[str, Any]) -> dict[str, Any]:
        if not self.is_open:
            return choose([], allowed=False)
        own = self._track(request["toolCall"])
        if (grant := (own.kind, own.args)) in self._grants:
            self._grants.remove(grant)
        elif not (own.kind in self._allowed or (own.is_ours and own.kind == "other")):
            verdict: asyncio.Future[bool | None] = asyncio.get_running_loop().create_future()
            self._permissions[self._queue(own, REQUEST + own.kind)] = verdict
            allowed = await asyncio.shield(verdict)
            return choose([] if allowed is None else request["options"], allowed=bool(allowed))
        return choose(request["options"], allowed=True)


def _interrupted(call_id: str) -> ToolResult:
    return ToolResult(call_id, "", "The call was interrupted. Its outcome is unknown.", is_error=True)
