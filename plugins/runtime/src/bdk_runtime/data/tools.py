"""The model's tools for memory and artifacts."""

import asyncio
from typing import Annotated, Any

from msgspec import Meta

from bdk.context import Context
from bdk.data import Note
from bdk.errors import ToolError
from bdk.tools import tool
from bdk_runtime.data.shelf import MAX_FILE_BYTES
from bdk_runtime.workspace.access import read_whole


@tool
async def save_memory(
    text: Annotated[str, Meta(description="One fact, worded so that it makes sense on its own.")],
    ctx: Context,
    replaces: Annotated[str, Meta(description="The id of a note that this one corrects.")] = "",
) -> str:
    """Keep a note for later conversations, such as a preference or a decision."""
    note = await ctx.memory.save(text, replaces=replaces or None)
    return f"Saved as {note.id}."


@tool(effect="read")
async def search_memory(
    ctx: Context,
    query: Annotated[str, Meta(description="Words that the note may hold. Leave it out for the newest notes.")] = "",
    limit: Annotated[int, Meta(ge=1, le=50)] = 10,
) -> list[Note]:
    """Find notes from earlier conversations. Search before you say that you do not know something about the user."""
    return await (ctx.memory.search(query, limit=limit) if query.strip() else ctx.memory.list(limit=limit))


@tool(effect="idempotent")
async def forget_memory(note_id: str, ctx: Context) -> str:
    """Delete a note, by the id that search_memory gave."""
    return "Forgotten." if await ctx.memory.forget(note_id) else "There is no such note."


@tool
async def tag_artifact(
    kind: Annotated[str, Meta(description="A short category, such as report.")],
    title: str,
    ctx: Context,
    content: Annotated[str, Meta(description="Its text. Give this or path.")] = "",
    path: Annotated[str, Meta(description="A file in the workspace, to be copied.")] = "",
    key: Annotated[str, Meta(description="Tagging the same kind and key again replaces the artifact.")] = "",
) -> str:
    """Publish a finished result, so that people can list and download it."""
    if bool(content) == bool(path):
        raise ToolError("Give either content or path.")
    if content:
        artifact = await ctx.artifacts.tag(kind, title, content=content, key=key or None)
    else:
        import mimetypes

        copy = await asyncio.to_thread(read_whole, ctx, path, MAX_FILE_BYTES)
        media_type, compression = mimetypes.guess_type(path)
        media_type = None if compression else media_type
        artifact = await ctx.artifacts.tag(kind, title, content=copy, media_type=media_type, key=key or None)
    return f"Tagged as {artifact.id}."


@tool(effect="read")
async def list_artifacts(ctx: Context, kind: str = "") -> list[dict[str, Any]]:
    """List this conversation's artifacts, newest first."""
    found = await ctx.artifacts.list(kind=kind or None)
    return [{"id": each.id, "kind": each.kind, "title": each.title, "size": each.size} for each in found]


@tool(effect="read")
async def read_artifact(artifact_id: str, ctx: Context) -> str:
    """Read the text of an artifact."""
    media_type, content = await ctx.artifacts.read(artifact_id)
    try:
        return content.decode("utf-8-sig")
    except UnicodeError:
        raise ToolError(f"The artifact is not text: it is {len(content):,} bytes of {media_type}.") from None


MEMORY_TOOLS = [save_memory, search_memory, forget_memory]
ARTIFACT_TOOLS = [tag_artifact, list_artifacts, read_artifact]
