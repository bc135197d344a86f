"""An agent as two MCP servers: one to talk to, and one with its tools."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from functools import partial
from typing import Any

from attrs import frozen

from bdk import registry
from bdk.errors import ConflictError, InvalidError
from bdk.events import TURN_ENDS, Event
from bdk.host import Origin
from bdk.serving import Mount
from bdk.sessions import PEER_PRINCIPAL, Caller, Send
from bdk.target import Target
from bdk.text import shorten
from bdk.wire import to_json
from bdk_mcp.peers import HOPS, MAX_HOPS, PEER_HEADER, direct_hops
from bdk_mcp.serving import Failure, Request, ServedTool, ToolServer

DEFAULT_WAIT_SECONDS = 45
"""Many clients give up on a call after a minute."""
MAX_WAIT_SECONDS = 240

_SESSION = {"type": "string", "minLength": 1, "description": "The sessionId of an earlier answer."}
_WAIT = {
    "type": "number",
    "minimum": 0,
    "maximum": MAX_WAIT_SECONDS,
    "description": f"How long to wait for the reply. The default is {DEFAULT_WAIT_SECONDS}.",
}
_ANSWER = {
    "type": "object",
    "properties": {
        "status": {"enum": ["completed", "running", "awaiting_approval", "cancelled", "failed"]},
        "sessionId": {"type": "string"},
        "reply": {"type": "string"},
        "output": {"description": "The reply as data, if the agent has an output type."},
        "error": {"type": "string"},
        "approvals": {"type": "array", "items": {"type": "object"}, "description": "Calls that wait for a person."},
    },
    "required": ["status", "sessionId"],
}


def _inputs(required: str, **properties: object) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": [required], "additionalProperties": False}


def conversation_server(mount: Mount) -> ToolServer:
    agent = _Agent(mount)
    return ToolServer(mount.host.project.name, agent.conversation_tools, version=registry.version())


def tool_server(mount: Mount) -> ToolServer:
    return ToolServer(mount.host.project.name, _Agent(mount).own_tools, version=registry.version())


@frozen
class _Agent:
    mount: Mount

    async def conversation_tools(self, _: Request) -> list[ServedTool]:
        project = self.mount.host.project
        about = f"Ask the agent {project.name}. {project.agent.description}".strip()
        tools = [
            ServedTool(
                name="ask",
                description=f"{about}\nPass sessionId to continue a conversation. If status is running, call check.",
                input_schema=_inputs("message", message={"type": "string"}, sessionId=_SESSION, waitSeconds=_WAIT),
                output_schema=_ANSWER,
                run=self._ask,
            ),
            ServedTool(
                name="check",
                description="Wait for the reply to the latest ask in a session.",
                input_schema=_inputs("sessionId", sessionId=_SESSION, waitSeconds=_WAIT),
                output_schema=_ANSWER,
                effect="read",
                run=self._check,
            ),
        ]
        # Asking live connections here would never end between two agents that are each other's peers.
        if project.tools or project.parts.get("connections"):
            known = "".join(
                f"\n- {name}({', '.join(tool.parameters.get('properties', ()))}): {shorten(tool.description)}"
                for name, tool in project.tools.items()
                if not tool.needs_approval
            )
            inputs = _inputs("toolName", toolName={"type": "string"}, input={"type": "object"}, sessionId=_SESSION)
            description = f"Run one of the agent's tools without its model.{known}"
            tools.append(ServedTool(name="call_tool", description=description, input_schema=inputs, run=self._call))
        return tools

    async def own_tools(self, request: Request) -> list[ServedTool]:
        """A tool that needs approval is listed, and refuses every call: nobody here could approve it."""
        return [
            ServedTool(
                name=tool.name,
                description=tool.description or tool.name,
                input_schema=tool.input_schema,
                effect=tool.effect,
                checks_input=True,
                run=partial(self._run, tool.name),
            )
            for tool in await self._target(request).tools()
        ]

    async def _ask(self, arguments: dict[str, Any], request: Request) -> object:
        target, session_id, token = self._target(request), arguments.get("sessionId"), None
        origin = Origin(caller=self._caller(request), channel="mcp", attributes=_hops(request))
        while True:
            if session_id:
                token = (await target.session(session_id)).continuation_token
            send = Send(
                message=arguments["message"], session_id=session_id, continuation_token=token, admission="coalesce"
            )
            try:
                receipt = await self.mount.host.send(send, origin)
            except ConflictError as error:
                if error.code != "stale_continuation_token":  # Another ask came between the two steps.
                    raise
            else:
                return await _answer(target, receipt.session_id, receipt.turn_id, receipt.index, arguments)

    async def _check(self, arguments: dict[str, Any], request: Request) -> object:
        target, session_id = self._target(request), arguments["sessionId"]
        turn_id, index = None, 0
        async for page in target.pages(session_id):
            for event in page:
                if event.type == "message.received":
                    turn_id, index = event.turn_id, event.index
        return await _answer(target, session_id, turn_id, index, arguments)

    async def _call(self, arguments: dict[str, Any], request: Request) -> object:
        mark = direct_hops.set(_hops(request).get(HOPS, 0))
        try:
            outcome = await self._target(request).call_tool(
                arguments["toolName"], arguments.get("input", {}), session_id=arguments.get("sessionId")
            )
        finally:
            direct_hops.reset(mark)
        return Failure(to_json(outcome)) if outcome.is_error else to_json(outcome)

    async def _run(self, name: str, arguments: dict[str, Any], request: Request) -> object:
        outcome = await self._target(request).call_tool(name, arguments)
        return Failure(outcome.result) if outcome.is_error else outcome.result

    def _caller(self, request: Request) -> Caller:
        assert request.request is not None
        caller = self.mount.caller(request.request.scope)
        peer = request.request.headers.get(PEER_HEADER)
        return Caller(PEER_PRINCIPAL + shorten(peer)) if peer and caller.is_operator else caller

    def _target(self, request: Request) -> Target:
        return self.mount.host.target(self._caller(request))


def _hops(request: Request) -> dict[str, int]:
    hops = dict(request.meta or {}).get(HOPS)
    if not isinstance(hops, int) or hops < 1:
        return {}
    if hops > MAX_HOPS:
        raise InvalidError(f"This request has passed through {MAX_HOPS} agents already, probably in a circle.")
    return {HOPS: hops}


async def _answer(
    target: Target, session_id: str, turn_id: str | None, index: int, arguments: dict[str, Any]
) -> object:
    end = None
    if wait := arguments.get("waitSeconds", DEFAULT_WAIT_SECONDS):
        with suppress(TimeoutError):
            async with asyncio.timeout(wait):
                end = await _end_of(turn_id, target.batches(session_id, index, until_idle=True))
    answer: dict[str, Any] = {"status": "running", "sessionId": session_id}
    if not (end := end or await _end_of(turn_id, target.pages(session_id, index))):
        if approvals := (await target.session(session_id)).approvals:
            answer |= {"status": "awaiting_approval", "approvals": to_json(approvals)}
        return answer
    if end.type == "turn.failed":
        status = "cancelled" if end.data.get("status") == "cancelled" else "failed"
        return Failure(answer | {"status": status, "error": end.data.get("message", "")})
    output = {"output": end.data["output"]} if end.data.get("output") is not None else {}
    return answer | {"status": "completed", "reply": end.data["text"], **output}


async def _end_of(turn_id: str | None, batches: AsyncGenerator[list[Event], None]) -> Event | None:
    async with aclosing(batches):
        async for batch in batches:
            for event in batch:
                if event.type in TURN_ENDS and event.turn_id == turn_id:
                    return event
    return None
