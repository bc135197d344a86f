"""An agent, wherever it runs, as an ACP agent for an editor."""

import asyncio
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any, cast

from acp import RequestError, schema
from acp.connection import Connection
from attrs import Factory, define

from bdk.clock import derived_id, new_id
from bdk.errors import BdkError, ConflictError, NotFoundError
from bdk.events import TURN_ENDS, Event
from bdk.private_files import write_private
from bdk.sessions import Approval, Image, Receipt, Send, Session
from bdk.settings import config_dir
from bdk.target import Target
from bdk.text import shorten
from bdk.wire import from_json
from bdk_acp.editor_stream import Stdio, replay_of, updates_for
from bdk_acp.messages import checked, text_of

_HELLO = {
    "protocolVersion": 1,
    "agentCapabilities": {"loadSession": True, "promptCapabilities": {"image": True, "embeddedContext": True}},
    "authMethods": [],
}
_CHOICES = [
    {"optionId": "allow", "name": "Allow", "kind": "allow_once"},
    {"optionId": "reject", "name": "Reject", "kind": "reject_once"},
]


@define
class _Thread:
    """An editor names a session before its first message, which is when bdk starts one."""

    file: Path
    """Holds the session's id, once there is one."""
    cancelled: asyncio.Event = Factory(asyncio.Event)
    is_busy: bool = False

    @classmethod
    def named(cls, name: str) -> "_Thread":
        return cls(config_dir() / "acp-threads" / derived_id("thread", name))

    def session_id(self) -> str | None:
        return self.file.read_text() if self.file.exists() else None


class EditorAgent:
    def __init__(self, target: Target, stdio: Stdio) -> None:
        self._target, self._stdio = target, stdio
        self._threads: dict[str, _Thread] = {}
        self.connection = Connection(self._handle, cast(Any, stdio))

    async def _handle(self, method: str, params: Any, is_notification: bool) -> object:
        if method == "initialize":
            return _HELLO
        if method == "session/new":
            self._check_servers(checked(schema.NewSessionRequest, params))
            name = new_id("thread")
            self._threads[name] = _Thread.named(name)
            return {"sessionId": name}
        if method == "session/load":
            load = checked(schema.LoadSessionRequest, params)
            self._check_servers(load)
            await self._load(load["sessionId"])
            return {}
        if method == "session/prompt":
            asked = checked(schema.PromptRequest, params)
            return {"stopReason": await self._prompt(asked["sessionId"], asked["prompt"])}
        if not is_notification:
            raise RequestError.method_not_found(method)
        match method, params:
            case "session/cancel", {"sessionId": str(name)} if name in self._threads:
                self._threads[name].cancelled.set()
        return None

    def _check_servers(self, request: dict[str, Any]) -> None:
        if request.get("mcpServers"):
            self._stdio.console.warn("The editor's MCP servers are not used. Add them to bot/mcp-connections/.")

    async def _load(self, name: str) -> None:
        thread = self._threads.get(name) or _Thread.named(name)
        try:
            if session_id := thread.session_id():
                async for page in self._target.pages(session_id):
                    await self._tell(name, [update for event in page for update in replay_of(event)])
        except BdkError as error:
            raise RequestError(-32603, error.message) from None
        self._threads[name] = thread

    async def _tell(self, name: str, updates: list[dict[str, Any]]) -> None:
        for update in updates:
            await self.connection.send_notification("session/update", {"sessionId": name, "update": update})

    async def _prompt(self, name: str, blocks: list[dict[str, Any]]) -> str:
        thread = self._threads.get(name)
        if thread is None or thread.is_busy:
            raise RequestError(-32602, f"The session {shorten(name)!r} is {'busy' if thread else 'unknown'}.")
        thread.cancelled.clear()
        thread.is_busy = True
        try:
            session = await self._target.session(session_id) if (session_id := thread.session_id()) else None
            receipt = await self._target.send(_message(blocks, session))
            if session is None:
                write_private(thread.file, receipt.session_id)
            stopping = asyncio.create_task(self._stop_when_cancelled(thread, receipt))
            try:
                ending = await self._follow(name, thread, receipt)
            finally:
                stopping.cancel()
        except BdkError as error:
            raise RequestError(-32603, error.message) from None
        finally:
            thread.is_busy = False
        if thread.cancelled.is_set() or ending.data.get("status") == "cancelled":
            return "cancelled"
        if ending.type == "turn.failed":
            raise RequestError(-32603, ending.data["message"])
        return "max_turn_requests" if ending.data.get("stopReason") == "max_steps" else "end_turn"

    async def _stop_when_cancelled(self, thread: _Thread, receipt: Receipt) -> None:
        await thread.cancelled.wait()
        await self._target.stop(receipt.session_id, drop_waiting=True)

    async def _follow(self, name: str, thread: _Thread, receipt: Receipt) -> Event:
        questions: dict[str, asyncio.Task[None]] = {}
        try:
            async with aclosing(self._target.stream(receipt.session_id, receipt.index)) as events:
                async for event in events:
                    await self._tell(name, updates_for(event))
                    if event.type in TURN_ENDS and receipt.turn_id in (None, event.turn_id):
                        return event
                    if event.type == "approval.requested":
                        approval = from_json(event.data, Approval)
                        questions[approval.call_id] = asyncio.create_task(self._ask(name, thread, receipt, approval))
        finally:
            for question in questions.values():
                question.cancel()
        raise ConflictError("The session ended before this turn did.")

    async def _ask(self, name: str, thread: _Thread, receipt: Receipt, approval: Approval) -> None:
        call = {"toolCallId": approval.call_id, "title": approval.tool_name, "rawInput": approval.args}
        asked = {"sessionId": name, "toolCall": call, "options": _CHOICES}
        try:
            outcome = (await self.connection.send_request("session/request_permission", asked))["outcome"]
            if outcome["outcome"] == "selected":
                with suppress(ConflictError, NotFoundError):  # Someone else answered first.
                    await self._target.answer(
                        receipt.session_id, approval.call_id, approved=outcome["optionId"] == "allow"
                    )
                return
        except (RequestError, BdkError, KeyError, TypeError) as error:
            self._stdio.console.warn(f"The approval of {approval.tool_name} failed, so the turn stops: {error}")
        thread.cancelled.set()


def _message(blocks: list[dict[str, Any]], last: Session | None) -> Send:
    pictures = [block for block in blocks if block["type"] == "image"]
    return Send(
        message="\n\n".join(text for block in blocks if block["type"] != "image" and (text := text_of(block))),
        images=[from_json({"mediaType": each["mimeType"], "data": each["data"]}, Image) for each in pictures],
        session_id=last.session_id if last else None,
        continuation_token=last.continuation_token if last else None,
    )
