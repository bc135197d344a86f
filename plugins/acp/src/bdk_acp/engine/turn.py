"""One turn of a coding agent, cut into the runtime's steps."""

import asyncio
from contextlib import AsyncExitStack
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from msgspec.structs import astuple

from bdk.clock import derived_id
from bdk.context import Context
from bdk.errors import ToolError
from bdk.models import AssistantMessage, Deltas, ModelError, ModelReply, ModelRequest, ToolCall, ToolResult
from bdk.tools import Tool
from bdk.usage import Usage
from bdk_acp.engine.answers import Ending
from bdk_acp.engine.inbox import REQUEST, Chunk, Inbox
from bdk_acp.engine.launch import KINDS, read_launch
from bdk_acp.engine.peer import Peer, start_peer
from bdk_acp.engine.prompts import build_prompt, last_mark

SOURCE = "coding agent"
ACTIONS = [f"acp_{kind}" for kind in KINDS]
REQUESTS = [REQUEST + kind for kind in KINDS]
REPEAT_IT = "A person approved this call, but it has not run, as you were paused. Make exactly the same call again."
_UNFINISHED = {
    "max_tokens": "reached its limit of tokens",
    "max_turn_requests": "reached its limit of model requests",
    "refusal": "refused to go on",
    "cancelled": "cancelled the prompt",
}


class CodingTurn:
    def __init__(self, model: str, context: Context, previous: "CodingTurn | None") -> None:
        self._model, self._context, self._previous = model, context, previous
        self._running: tuple[Peer, Inbox] | None = None
        self._stack = AsyncExitStack()
        self._lock = asyncio.Lock()
        self._seen = 0
        """How many of the history's messages the running coding agent knows."""
        self._awaited: str | None = None
        """The call that ended the last step."""
        self._instructions_id = ""
        own = partial(Tool, description="The coding agent's own action.", parameters={}, timeout=None, source=SOURCE)
        self.tools = [
            *(own(name=name, run=self._outcome, effect="read") for name in ACTIONS),
            *(own(name=name, run=self._outcome, needs_approval=True) for name in REQUESTS),
        ]

    async def respond(self, request: ModelRequest, deltas: Deltas) -> ModelReply:
        async with self._lock:
            peer, inbox = await self._catch_up(request)
        text: list[str] = []
        thoughts: list[str] = []
        while isinstance(item := await inbox.items.get(), Chunk):
            (thoughts if item.is_thought else text).append(item.text)
            (deltas.reasoning if item.is_thought else deltas.text)(item.text)
        calls, usage = ([item], None) if isinstance(item, ToolCall) else ([], _read_ending(item.result()))
        self._awaited = calls[0].call_id if calls else None
        self._seen = len(request.messages) + bool(calls or any(text))
        mark = {"model": self._model, "sessionId": peer.session_id, "instructionsId": self._instructions_id}
        return ModelReply(AssistantMessage("".join(text), calls, "".join(thoughts), {"acp": mark}), usage)

    async def aclose(self) -> None:
        """End the process. The next step starts another."""
        async with self._lock:
            await self._stop()

    async def _stop(self) -> None:
        running, self._running = self._running, None
        async with self._stack:
            if running:
                await running[0].cancel(running[1].release)

    async def _catch_up(self, request: ModelRequest) -> tuple[Peer, Inbox]:
        """Give a waiting coding agent its result, or else prompt it with all that it has not seen."""
        if self._running:
            peer, inbox = self._running
            unseen = request.messages[self._seen :]
            if len(unseen) == 1 and isinstance(result := unseen[0], ToolResult) and result.call_id == self._awaited:
                is_own = any(tool.name == result.tool_name for tool in self.tools)
                if inbox.deliver(result) or (is_own and result.text != REPEAT_IT):
                    return self._running
            await self._stop()
        seen, mark = last_mark(request.messages, self._model)
        peer, inbox = await self._start(request, mark.get("sessionId"))
        if peer.session_id != mark.get("sessionId"):
            seen, mark = 0, {}
        self._instructions_id = derived_id("text", request.instructions)
        instructions = "" if mark.get("instructionsId") == self._instructions_id else request.instructions
        takes_images = bool((peer.capabilities.prompt_capabilities or {}).get("image"))
        blocks = build_prompt(instructions, request.messages[seen:], takes_images=takes_images)
        inbox.is_open = True
        peer.prompt(blocks).add_done_callback(inbox.end_prompt)
        return peer, inbox

    async def _start(self, request: ModelRequest, earlier: str | None) -> tuple[Peer, Inbox]:
        if self._previous:  # Two processes must not work on one session.
            await asyncio.shield(self._previous.aclose())
            self._previous = None
        launch, context = read_launch(self._model, request.options), self._context
        cwd = context.host.project.root / Path(launch.cwd).expanduser() if launch.cwd else context.workspace
        if not cwd.is_dir():
            raise ModelError(f"The cwd of {self._model}, {cwd}, is not a folder.")
        ours = [tool for tool in request.tools if tool.source != SOURCE]
        is_dry = context.session is not None and context.session.dry_run
        inbox = Inbox({tool.name for tool in ours}, () if is_dry else launch.allow, _unused_approvals(request))
        peer = await self._stack.enter_async_context(start_peer(launch, context.host, cwd, inbox.handle))
        self._running, servers = (peer, inbox), []
        if ours:
            from bdk_acp.engine.toolbox import offer

            servers.append(await self._stack.enter_async_context(offer(ours, inbox.call_tool)))
        await peer.begin(cwd.absolute(), servers, earlier)
        return peer, inbox

    async def _outcome(self, _: dict[str, Any], context: Context) -> str:
        """Let the coding agent's call go ahead, if it is waiting, and report how it went."""
        own = await self._running[1].allow(context.call_id or "") if self._running else None
        if own is None:
            return REPEAT_IT
        if not own.is_finished:
            return "Allowed. It is still running."
        if own.has_failed:
            raise ToolError(own.output)
        return own.output


def _unused_approvals(request: ModelRequest) -> list[tuple[str, Any]]:
    """Those that came too late for the process that asked. One action can need several, over several processes."""
    late: list[tuple[str, Any]] = []
    for result, step in islice(pairwise(reversed(request.messages)), None, None, 2):
        is_late = isinstance(result, ToolResult) and result.text == REPEAT_IT and not result.is_error
        if not (is_late and isinstance(step, AssistantMessage) and step.calls[0].tool_name.startswith(REQUEST)):
            break
        late.append((step.calls[0].tool_name.removeprefix(REQUEST), step.calls[0].args))
    return late


def _read_ending(ending: Ending) -> Usage | None:
    if reason := _UNFINISHED.get(ending.stop_reason):
        raise ModelError(f"The coding agent {reason}.")
    return Usage(*(count or 0 for count in astuple(ending.usage))) if ending.usage else None
