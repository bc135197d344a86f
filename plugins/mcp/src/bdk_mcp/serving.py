"""Serves a list of tools over MCP, in both protocol eras. Importing this imports `mcp`, which is slow.

server = ToolServer("dice", [ServedTool(name="roll", description="Roll a die.", run=roll)])
await server.serve_stdio(self.console.stdout)    # in a command; `server` is also an ASGI app
"""

import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any, BinaryIO, cast

import anyio
import msgspec
from attrs import Factory, frozen
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.context import ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Receive, Scope, Send

from bdk.errors import BdkError, InvalidError, ToolError, describe
from bdk.schema import plain
from bdk.text import shorten
from bdk.tools import Effect
from bdk_mcp.lines import MAX_MESSAGE_BYTES, read_lines

Request = ServerRequestContext[Any, Any]
"""The SDK's view of a call. Over HTTP, its `request` is Starlette's."""

logger = logging.getLogger("bdk.mcp")


@frozen
class Failure:
    """Return this from a tool for an error result that holds data. For one line, raise `ToolError` or a `BdkError`."""

    value: object


@frozen(kw_only=True)
class ServedTool:
    name: str
    description: str
    run: Callable[[dict[str, Any], Request], Awaitable[object]]
    """Returns text, JSON data (an object is also sent as the structured result), a `Failure`, or the SDK's result."""
    input_schema: dict[str, Any] = Factory(lambda: {"type": "object", "properties": {}})
    output_schema: dict[str, Any] | None = None
    effect: Effect = "write"
    annotations: dict[str, Any] = Factory(dict)
    """MCP's own, such as `{"destructiveHint": False}`. They override those that `effect` gives."""
    checks_input: bool = False
    """Whether `run` checks its arguments itself. If not, they are checked against `input_schema` first."""


Tools = Sequence[ServedTool] | Callable[[Request], Awaitable[Sequence[ServedTool]]]


class ToolServer:
    """`tools` is a list, or a function that gives the list for each request."""

    def __init__(self, name: str, tools: Tools, *, instructions: str | None = None, version: str = "0") -> None:
        self._tools = tools
        self.server: Server[Any] = Server(
            name, version=version, instructions=instructions, on_list_tools=self._list, on_call_tool=self._call
        )
        """The SDK's server, for further handlers or for `mcp.Client(...)` in a test."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Stateless HTTP at any path, with no lifespan. Whoever mounts it authenticates and checks `Origin`."""
        if scope["type"] != "http":
            return
        manager = StreamableHTTPSessionManager(
            self.server,
            stateless=True,
            json_response=True,
            json_cancel_on_disconnect=True,
            max_request_body_size=MAX_MESSAGE_BYTES,
        )
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    async def serve_stdio(self, stdout: BinaryIO) -> None:
        """Until stdin ends. In a command, `stdout` is `self.console.stdout`."""

        # The SDK's own reader holds up Ctrl-C until the next line comes.
        async def lines() -> AsyncIterator[str]:
            async for line in read_lines(0):
                yield line.decode(errors="replace")

        with os.fdopen(os.dup(stdout.fileno()), "w", encoding="utf-8", newline="\n") as text:
            async with stdio_server(cast(Any, lines()), anyio.wrap_file(text)) as (reading, writing):
                await self.server.run(reading, writing, self.server.create_initialization_options())

    async def _current(self, request: Request) -> Sequence[ServedTool]:
        return await self._tools(request) if callable(self._tools) else self._tools

    async def _list(self, request: Request, _: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_declared(tool) for tool in await self._current(request)])

    async def _call(
        self, request: Request, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        tool = next((tool for tool in await self._current(request) if tool.name == params.name), None)
        if tool is None:
            raise MCPError(types.INVALID_PARAMS, f"There is no tool {shorten(params.name)!r}.")
        arguments = params.arguments or {}
        try:
            if not tool.checks_input:
                _check(tool, arguments)
            return _result(await tool.run(arguments, request))
        except MCPError:
            raise
        except Exception as error:
            if not isinstance(error, ToolError | BdkError):
                logger.warning("The tool %s failed: %s", tool.name, describe(error), exc_info=True)
            return _result(Failure(describe(error)))


def _check(tool: ServedTool, arguments: dict[str, Any]) -> None:
    if fault := best_match(Draft202012Validator(tool.input_schema).iter_errors(arguments)):
        raise InvalidError(f"Invalid arguments for {tool.name}: {shorten(fault.message, 300)} (at {fault.json_path})")


def _declared(tool: ServedTool) -> types.Tool:
    hints = {"readOnlyHint": tool.effect == "read", "idempotentHint": tool.effect != "write", **tool.annotations}
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.input_schema,
        output_schema=tool.output_schema,
        annotations=types.ToolAnnotations.model_validate(hints),
    )


def _result(returned: object) -> types.CallToolResult | types.InputRequiredResult:
    if isinstance(returned, types.CallToolResult | types.InputRequiredResult):
        return returned
    data = plain(returned.value if isinstance(returned, Failure) else returned)
    text = data if isinstance(data, str) else msgspec.json.encode(data).decode()
    result = types.CallToolResult(content=[types.TextContent(text=text)], is_error=isinstance(returned, Failure))
    if isinstance(data, dict):
        result.structured_content = data
    return result
