"""A connection as the author's code and the model's calls use it."""

import asyncio
import binascii
import json
from typing import TYPE_CHECKING, Any

from attrs import frozen

from bdk.context import Context
from bdk.errors import NotFoundError, ToolError
from bdk.schema import plain
from bdk.tools import WithImages
from bdk_mcp.connections.link import Link
from bdk_mcp.peers import hops_after

if TYPE_CHECKING:
    from mcp import types


@frozen
class Handle:
    _link: Link
    _context: Context

    async def tools(self) -> "list[types.Tool]":
        """The server's tools that pass the connection's filters, under the server's own names."""
        self._link.require_admitted(self._context.principal)
        return list(await self._link.tools())

    async def call(self, tool: str, arguments: dict[str, Any] | None = None) -> Any:
        """The structured result if there is one, otherwise the text. An error result raises `ToolError`."""
        result = _successful(await self.call_raw(tool, arguments))
        return _text(result) if result.structured_content is None else result.structured_content

    async def call_raw(self, tool: str, arguments: dict[str, Any] | None = None) -> "types.CallToolResult":
        """The SDK's result, with any images and files."""
        timeout = self._link.connection.timeout
        try:
            async with asyncio.timeout(timeout):
                return await self._send(tool, plain(arguments or {}))
        except TimeoutError:
            raise ToolError(f"{tool} timed out after {timeout:g} s. The call may have taken effect.") from None

    async def call_for_model(self, tool: str, arguments: dict[str, Any]) -> WithImages:
        """The runtime keeps the time."""
        result = _successful(await self._send(tool, arguments))
        return WithImages(_text(result), [image for block in result.content if (image := _image(block)) is not None])

    async def _send(self, tool: str, arguments: dict[str, Any]) -> "types.CallToolResult":
        self._link.require_admitted(self._context.principal)
        meta = await hops_after(self._context) if self._link.connection.agent else {}
        return await self._link.call(tool, arguments, meta)


def connect(context: Context, name: str) -> Handle:
    """The connection in `NAME.py`, from either folder. A subagent's own comes before its parents'."""
    from bdk_mcp.connections.slots import links_of

    project = context.host.project
    links = links_of(project)
    for subagent in filter(None, ((context.session and context.session.subagent) or "").split("/")):
        project = project.values("subagents").get(subagent, project)
        links |= links_of(project)
    if name not in links:
        raise NotFoundError(f"There is no MCP connection {name!r}. Connections: {', '.join(links) or 'none'}.")
    return Handle(links[name], context)


def _successful(result: "types.CallToolResult") -> "types.CallToolResult":
    if result.is_error:
        raise ToolError(_text(result) or "The tool failed, and gave no reason.")
    return result


def _text(result: "types.CallToolResult") -> str:
    parts = [_block_text(block) for block in result.content]
    if result.structured_content is not None and not _is_among(result.structured_content, parts):
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return "\n".join(parts)


def _is_among(data: Any, parts: list[str]) -> bool:
    """Servers should repeat structured data as text, but some give only a summary there."""
    values = [_parsed(part) for part in parts]
    # The SDKs wrap what is not an object, and give each item of a list a block of its own.
    forms = [data, data["result"]] if isinstance(data, dict) and list(data) == ["result"] else [data]
    return any(form in parts or form in values or form in (parts, values) for form in forms)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _block_text(block: "types.ContentBlock") -> str:
    if block.type == "text":
        return block.text
    if block.type == "resource_link":
        return f"[{block.name}: {block.uri}]"
    if block.type == "resource":
        return f"[{block.resource.uri}]\n{getattr(block.resource, 'text', '(binary data)')}"
    return f"[{block.mime_type}, about {len(block.data) * 3 // 4} bytes{', not shown' * (block.type != 'image')}]"


def _image(block: "types.ContentBlock") -> bytes | None:
    if block.type == "image":
        data = block.data
    elif block.type == "resource" and (block.resource.mime_type or "").startswith("image/"):
        data = getattr(block.resource, "blob", "")
    else:
        return None
    try:
        return binascii.a2b_base64(data) or None
    except ValueError:
        return b""  # The runtime tells the model that this is no image. The call itself has worked.
