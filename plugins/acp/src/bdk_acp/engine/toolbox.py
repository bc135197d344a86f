"""Offers the agent's tools to a coding agent: over stdio, which all must support, and a socket in a private folder."""

import asyncio
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import Any, cast

from mcp import types
from mcp.server.stdio import stdio_server

from bdk.models import ToolResult
from bdk.tools import Tool
from bdk_acp.children import MAX_LINE_BYTES
from bdk_acp.engine.calls import SERVER_NAME
from bdk_mcp.serving import ServedTool, ToolServer


class _Output:
    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer = writer

    async def write(self, text: str) -> None:
        self._writer.write(text.encode())

    async def flush(self) -> None:
        await self._writer.drain()


@asynccontextmanager
async def offer(
    tools: Sequence[Tool], call: Callable[[str, dict[str, Any]], Awaitable[ToolResult]]
) -> AsyncIterator[dict[str, Any]]:
    """Yields the entry for ACP's `mcpServers`."""

    async def run(name: str, arguments: dict[str, Any], _: object) -> object:
        result = await call(name, arguments)
        images = [types.ImageContent(data=image.data, mime_type=image.media_type) for image in result.images]
        return types.CallToolResult(content=[types.TextContent(text=result.text), *images], is_error=result.is_error)

    served = [
        ServedTool(
            name=tool.name,
            description=tool.description,
            input_schema=tool.parameters,
            effect=tool.effect,
            run=partial(run, tool.name),
            checks_input=True,
        )
        for tool in tools
    ]
    server = ToolServer(SERVER_NAME, served).server
    links: list[asyncio.Task[None]] = []

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        lines = (line.decode(errors="replace") async for line in reader)
        with closing(writer):
            async with stdio_server(cast(Any, lines), cast(Any, _Output(writer))) as (reading, writing):
                await server.run(reading, writing, server.create_initialization_options())

    with tempfile.TemporaryDirectory(prefix="bdk-") as folder:
        path = f"{folder}/tools"
        listener = await asyncio.start_unix_server(
            lambda *streams: links.append(asyncio.create_task(serve(*streams))), path, limit=MAX_LINE_BYTES
        )
        try:
            arguments = ["-I", "-S", str(Path(__file__).with_name("relay.py")), path]
            yield {"name": SERVER_NAME, "command": sys.executable, "args": arguments, "env": []}
        finally:
            listener.close()
            for link in links:
                link.cancel()
            await asyncio.gather(*links, return_exceptions=True)
