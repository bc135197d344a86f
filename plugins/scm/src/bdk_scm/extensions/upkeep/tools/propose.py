import asyncio
import shutil
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from wcmatch import glob

from bdk import Context, ToolError, tool
from bdk_scm.binding import FOLDER
from bdk_scm.extensions import bound_if_any
from bdk_scm.model import BRANCH_PREFIX
from bdk_scm.text import digest

from ..extension import settings

KEPT_SECONDS = 180 * 86_400


@dataclass
class Edit:
    path: str
    new_text: str | None
    old_text: str = ""


@tool
async def propose(title: str, body: str, edits: list[Edit], ctx: Context) -> str:
    """Open a pull request with these edits. A merge gets one at most.

    Args:
        title: Also the commit's message.
        body: Why each edit is needed.
        edits: Paths start at the repository's root. new_text replaces old_text, which must occur once. Without
            old_text it is the whole file, and null deletes the file.
    """
    folder = ctx.workspace / FOLDER
    if (pr := bound_if_any(ctx)) is None:
        return f"No merge started this session, so nothing is sent. It would change {', '.join(_plan(folder, edits))}."
    key = f"upkeep/{digest(settings.paths)}/{pr.repo}/{pr.number or pr.head_sha}"
    earlier = await ctx.kv.get(key, {})
    if "url" in earlier:
        return f"This merge already has a proposal: {earlier['url']}"
    branch = f"{BRANCH_PREFIX}docs-{pr.number or pr.head_sha[:12]}-{digest(edits)[:6]}"
    if earlier.get("pushed") != branch:
        # From a fresh checkout, nothing but these edits can reach the branch.
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
        await pr.checkout()
        _write(folder, _plan(folder, edits))
        await pr.push_branch(branch, title)
        await ctx.kv.set(key, {"pushed": branch}, ttl=KEPT_SECONDS)
    opened = await pr.open_pull_request(branch, title, body)
    await ctx.kv.set(key, {"url": opened.url}, ttl=KEPT_SECONDS)
    return f"Opened {opened.url}"


def _plan(folder: Path, edits: list[Edit]) -> dict[str, str | None]:
    """Each file's new text, or `None` to delete it."""
    if not edits:
        raise ToolError("There are no edits. If nothing needs to change, just say so.")
    texts: dict[str, str | None] = {}
    for edit in edits:
        path = PurePosixPath(edit.path)
        name, file = str(path), folder / path
        if path.is_absolute() or ".." in path.parts or not glob.globmatch(name, settings.paths, flags=glob.GLOBSTAR):
            raise ToolError(f"You may not change {edit.path}. You keep only: {', '.join(settings.paths)}.")
        if not edit.old_text:
            texts[name] = edit.new_text
            continue
        text = texts[name] if name in texts else file.read_bytes().decode() if file.is_file() else None
        texts[name] = _replaced(text or "", edit)
    return texts


def _replaced(text: str, edit: Edit) -> str:
    ending = "\r\n" if "\r\n" in text else "\n"
    old, new = (part.replace("\r\n", "\n").replace("\n", ending) for part in (edit.old_text, edit.new_text or ""))
    if (count := text.count(old)) != 1:
        raise ToolError(f"old_text occurs {count} times in {edit.path}, and must occur once. Nothing was changed.")
    return text.replace(old, new)


def _write(folder: Path, texts: dict[str, str | None]) -> None:
    for name, text in texts.items():
        file = folder / name
        if text is None:
            file.unlink(missing_ok=True)
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode())
