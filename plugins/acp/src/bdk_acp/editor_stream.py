"""What goes to an editor, and how."""

import json
from typing import Any

from acp import RequestError

from bdk.cli.console import Console
from bdk.errors import TooLargeError
from bdk.events import Event
from bdk_mcp.lines import read_lines

_CHUNKS = {"message.appended": "agent_message_chunk", "reasoning.appended": "agent_thought_chunk"}
_WHOLE = {
    "message.received": "user_message_chunk",
    "message.completed": "agent_message_chunk",
    "reasoning.completed": "agent_thought_chunk",
}


class Stdio:
    """The SDK's own transport writes to descriptor 1, which the shell points at stderr to keep `print` out."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self.failure: TooLargeError | None = None
        """Why the input ended early. The SDK would log it with a traceback."""
        self._lines = read_lines(0)

    async def send(self, message: dict[str, Any]) -> None:
        self.console.json_line(message)

    async def receive(self) -> dict[str, Any] | None:
        try:
            return await self._next_message()
        except TooLargeError as error:
            self.failure = error
            return None

    async def _next_message(self) -> dict[str, Any] | None:
        async for line in self._lines:
            try:
                if isinstance(message := json.loads(line), dict):
                    return message
                error = RequestError.invalid_request()
            except (ValueError, RecursionError):
                error = RequestError.parse_error()
            await self.send({"jsonrpc": "2.0", "id": None, "error": error.to_error_obj()})
        return None

    async def close(self) -> None:
        """The streams are the process's."""


def replay_of(event: Event) -> list[dict[str, Any]]:
    """For a thread that is loaded: whole messages in place of their pieces."""
    if kind := _WHOLE.get(event.type):
        return [{"sessionUpdate": kind, "content": _text(event.data["text"])}]
    return updates_for(event) if event.type in ("actions.requested", "action.result") else []


def updates_for(event: Event) -> list[dict[str, Any]]:
    data = event.data
    if kind := _CHUNKS.get(event.type):
        return [{"sessionUpdate": kind, "content": _text(data["text"])}]
    if event.type == "step.abandoned":  # ACP cannot take text back.
        return [{"sessionUpdate": "agent_message_chunk", "content": _text("\n\n")}]
    if event.type == "actions.requested":
        return [
            {
                "sessionUpdate": "tool_call",
                "toolCallId": call["callId"],
                "title": call["toolName"],
                "rawInput": call["args"],
            }
            for call in data["calls"]
        ]
    if event.type not in ("action.started", "action.result"):
        return []
    update = {"sessionUpdate": "tool_call_update", "toolCallId": data["callId"], "status": "in_progress"}
    if event.type == "action.result":
        output = data["output"]
        shown = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
        update["status"] = "failed" if data["isError"] else "completed"
        update["content"] = [{"type": "content", "content": _text(shown)}]
    return [update]


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}
