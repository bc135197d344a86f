"""The built-in file tools. Every path is relative to the session's workspace."""

import os
import shutil
import stat
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Annotated
from weakref import WeakValueDictionary

from msgspec import Meta

from bdk.context import Context
from bdk.errors import ToolError
from bdk.tools import tool
from bdk_runtime.workspace.access import MAX_OUTPUT_CHARS, bounded, pieces, read_whole, require_text, working_on
from bdk_runtime.workspace.confined import FOLDER_FLAGS
from bdk_runtime.workspace.editing import MAX_EDIT_BYTES, replace_text

WorkspacePath = Annotated[str, Meta(description="Relative to the workspace.")]

_changing: WeakValueDictionary[Path, AbstractContextManager[bool]] = WeakValueDictionary()
_finding_lock = threading.Lock()


@tool(effect="read")
def read(
    path: WorkspacePath,
    ctx: Context,
    offset: Annotated[int, Meta(ge=1, description="The first line.")] = 1,
    limit: Annotated[int, Meta(ge=1, description="How many lines.")] = 2000,
    column: Annotated[int, Meta(ge=1, description="Where to start in the first line, if that is very long.")] = 1,
) -> str:
    """Read a text file in the workspace. Each line is shown after its number and a tab."""
    shown: list[str] = []
    room, number = MAX_OUTPUT_CHARS, 0
    with working_on(ctx, path) as workspace, workspace.open(path) as file:
        for number, start, text in pieces(file):
            if ctx.cancelled.is_set():
                raise ToolError("The call was stopped.")
            skip = max(column - start, 0) if number == offset else 0
            if number < offset or (skip and skip >= len(text)):
                continue
            line = f"{number}\t{text[skip : skip + MAX_OUTPUT_CHARS]}"
            if shown and (number >= offset + limit or len(line) > room or start > 1):
                return "\n".join([*shown, _more(number, start)])
            if len(text) - skip > MAX_OUTPUT_CHARS:
                return f"{line}\n{_more(number, start + skip + MAX_OUTPUT_CHARS)}"
            shown.append(line)
            room -= len(line) + 1
    return "\n".join(shown) or (f"[The file ends at line {number}.]" if number else "[The file is empty.]")


@tool(effect="idempotent")
def write(path: WorkspacePath, content: str, ctx: Context) -> str:
    """Create or replace a file in the workspace, along with its folders."""
    encoded = content.encode()
    with working_on(ctx, path) as workspace, _taking_turns(ctx):
        if path.endswith("/"):
            raise ToolError("Give a file's path. Folders are made as needed.")
        workspace.write(path, encoded)
    return f"Wrote {len(encoded)} bytes to {path}."


@tool
def edit(
    path: WorkspacePath,
    old_text: Annotated[str, Meta(description="Exactly as in the file, without line numbers.")],
    new_text: str,
    ctx: Context,
    replace_all: bool = False,
) -> str:
    """Replace text in a file of the workspace. Unless replace_all is set, old_text must occur once."""
    with working_on(ctx, path) as workspace, _taking_turns(ctx):
        content = read_whole(ctx, path, MAX_EDIT_BYTES)
        require_text(content)
        edited, count = replace_text(content, old_text, new_text, replace_all)
        workspace.write(path, edited)
    return f"Replaced {count} occurrence{'s' * (count > 1)} in {path}."


@tool
def delete(
    path: WorkspacePath,
    ctx: Context,
    recursive: Annotated[bool, Meta(description="Also delete a folder that is not empty.")] = False,
) -> str:
    """Delete a file or a folder in the workspace."""
    with working_on(ctx, path) as workspace, _taking_turns(ctx), workspace.locate(path, follow=False) as (folder, name):
        if name == ".":
            raise ToolError("Name a file or a folder inside the workspace.")
        if not stat.S_ISDIR(os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode):
            os.unlink(name, dir_fd=folder)
        elif recursive:
            shutil.rmtree(name, dir_fd=folder)
        else:
            os.rmdir(name, dir_fd=folder)
        os.fsync(folder)
    return f"Deleted {path}."


@tool(effect="read")
def ls(ctx: Context, path: WorkspacePath = ".") -> str:
    """List a folder of the workspace."""
    with working_on(ctx, path) as workspace, workspace.locate(path) as (parent, name):
        folder = os.open(name, FOLDER_FLAGS, dir_fd=parent)
        try:
            return bounded(_entries(folder), "[The folder is empty.]")
        finally:
            os.close(folder)


@tool(effect="read")
def glob(pattern: str, ctx: Context, path: WorkspacePath = ".") -> str:
    """Find files in the workspace by a pattern, such as **/*.py or docs/*.{md,txt}."""
    from bdk_runtime.workspace.search import Search

    with working_on(ctx, path) as workspace:
        return bounded(Search(workspace, path, ctx.cancelled).files(pattern), "[No file matches.]")


@tool(effect="read")
def grep(
    pattern: str,
    ctx: Context,
    path: WorkspacePath = ".",
    include: Annotated[str, Meta(description="Search only the files that match, such as *.py.")] = "",
    ignore_case: bool = False,
) -> str:
    """Find the lines in the workspace's text files that match a regular expression. Gives path:line:text."""
    from bdk_runtime.workspace.search import Search

    with working_on(ctx, path) as workspace:
        return bounded(
            Search(workspace, path, ctx.cancelled).lines(pattern, include, ignore_case), "[No line matches.]"
        )


def _more(line: int, column: int) -> str:
    return f"[There is more. Go on with offset={line}{f', column={column}' if column > 1 else ''}.]"


def _taking_turns(ctx: Context) -> AbstractContextManager[bool]:
    """Subagents share a workspace, and one's edit must not undo another's."""
    workspace = ctx.workspace
    with _finding_lock:
        return _changing.setdefault(workspace, threading.Lock())


def _entries(folder: int) -> Iterator[str]:
    with closing(os.scandir(folder)) as scan:
        entries = sorted(scan, key=lambda entry: entry.name)
    for entry in entries:
        if entry.is_symlink():
            yield f"{entry.name} (link)"
        elif entry.is_dir():
            yield f"{entry.name}/"
        else:
            yield f"{entry.name} ({entry.stat(follow_symlinks=False).st_size} bytes)"
