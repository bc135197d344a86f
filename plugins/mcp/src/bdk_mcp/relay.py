"""Passes JSON-RPC lines to an agent's `/v1/mcp`, and its answers back, without importing `mcp`."""

import asyncio
import base64
import logging
from collections.abc import AsyncIterator, Callable
from typing import Any

import httpx
import msgspec

from bdk.errors import BdkError
from bdk_client import Client
from bdk_client.failures import not_an_agent, refusal

MAX_IN_FLIGHT = 256
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
_PARSE_ERROR, _INVALID_REQUEST, _INTERNAL_ERROR = -32700, -32600, -32603

logger = logging.getLogger("bdk.mcp")


class _Message(msgspec.Struct):
    method: str | None = None
    id: int | str | None = None
    params: dict[str, Any] | None = None


class Relay:
    def __init__(self, client: Client, write: Callable[[bytes], None]) -> None:
        self._client = client
        self._write = write
        self._negotiated: str | None = None
        self._requests: dict[int | str, asyncio.Task[None]] = {}

    async def run(self, lines: AsyncIterator[bytes]) -> None:
        """Until the input has ended and every request has its answer."""
        try:
            async for line in lines:
                await self._take(line)
            await asyncio.gather(*self._requests.values(), return_exceptions=True)
        finally:
            for task in self._requests.values():
                task.cancel()

    async def _take(self, line: bytes) -> None:
        try:
            message = msgspec.json.decode(line, type=_Message)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            code = _INVALID_REQUEST if isinstance(error, msgspec.ValidationError) else _PARSE_ERROR
            return self._refuse(None, code, f"The line is not one JSON-RPC message: {error}")
        if message.method == "notifications/cancelled":
            # The endpoint keeps no state, so closing the request is the only way to tell it.
            named = (message.params or {}).get("requestId")
            if isinstance(named, int | str) and (task := self._requests.pop(named, None)):
                task.cancel()
        elif message.id is None or message.method is None:
            await self._forward(message, line)
        elif message.id in self._requests or len(self._requests) >= MAX_IN_FLIGHT:
            self._refuse(message.id, _INVALID_REQUEST, f"The id is in use, or {MAX_IN_FLIGHT} requests are open.")
        else:
            self._requests[message.id] = asyncio.create_task(self._forward(message, line))
        return None

    async def _forward(self, message: _Message, line: bytes) -> None:
        is_request = message.id is not None and message.method is not None
        try:
            response = await self._client.relay("/v1/mcp", line, self._headers(message))
            answer = _answer_in(response) if is_request or not response.is_success else {}
        except BdkError as error:
            logger.warning("%s", error)
            answer = {"jsonrpc": "2.0", "error": {"code": _INTERNAL_ERROR, "message": error.message}}
        if message.method == "initialize" and isinstance(result := answer.get("result"), dict):
            self._negotiated = result.get("protocolVersion")
        if is_request and message.id is not None:
            self._requests.pop(message.id, None)
            self._send(answer | {"id": message.id})

    def _headers(self, message: _Message) -> dict[str, str]:
        params = message.params or {}
        meta = params.get("_meta")
        version = meta.get(_VERSION_KEY) if isinstance(meta, dict) else None
        routing = {
            "mcp-protocol-version": version or (None if message.method == "initialize" else self._negotiated),
            "mcp-method": message.method,
            "mcp-name": params.get(_NAMED_BY.get(message.method or "", "")),
        }
        headers = {name: _header_value(value) for name, value in routing.items() if isinstance(value, str)}
        return headers | {"accept": "application/json, text/event-stream", "content-type": "application/json"}

    def _refuse(self, request_id: int | str | None, code: int, message: str) -> None:
        self._send({"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}})

    def _send(self, message: dict[str, Any]) -> None:
        self._write(msgspec.json.encode(message) + b"\n")


def _answer_in(response: httpx.Response) -> dict[str, Any]:
    """Whatever its status, a JSON-RPC body is for the client, which may choose its protocol era by it."""
    bodies = [response.content]
    if response.headers.get("content-type", "").startswith("text/event-stream"):
        bodies = [line[5:] for line in response.content.splitlines() if line.startswith(b"data:")]
    for body in reversed(bodies):
        try:
            answer = msgspec.json.decode(body, type=dict[str, Any])
        except (ValueError, msgspec.DecodeError):
            continue
        if "jsonrpc" in answer and "method" not in answer:
            return answer
    raise not_an_agent(response.url) if response.is_success else refusal(response)


def _header_value(text: str) -> str:
    if text.isascii() and text.isprintable() and text == text.strip() and not text.startswith("=?base64?"):
        return text
    return f"=?base64?{base64.b64encode(text.encode()).decode()}?="
