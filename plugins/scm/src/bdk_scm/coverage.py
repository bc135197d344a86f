"""Notes which parts of a diff a model has read, so that a review of some of it cannot pass for one of all."""

from contextlib import suppress
from typing import Any

from bdk.store import ABSENT, Put, StaleWriteError, Store
from bdk_scm.diffs import Diff, shown_path

READ = "scm-read"
"""For each session, at its `head`: the whole diff's `pages` that were read, those `left` of a file's, and the `gap`."""
MAX_NAMED = 10


async def note_read(store: Store, session_id: str, head: str, diff: Diff, path: str | None, page: int) -> None:
    while True:
        record = await store.get(READ, session_id)
        value: dict[str, Any] = {"head": head, "pages": [], "left": {}}
        value |= record.value if record and record.value["head"] == head else {}
        if path is None:
            value["pages"] = sorted({*value["pages"], page})
        else:
            left = value["left"].get(path, range(1, len(diff.pages_of(path)) + 1))
            value["left"] = value["left"] | {path: [each for each in left if each != page]}
        value["gap"] = _gap(diff, set(value["pages"]), {name for name, left in value["left"].items() if not left})
        with suppress(StaleWriteError):  # Another page was read at the same time.
            expect = record.version if record else ABSENT
            return await store.write(Put(READ, session_id, value, expect, session_id=session_id))


async def gap_of(store: Store, session_id: str, head: str) -> str:
    """Sentences on what was not read. Empty if that is nothing, or if the model never asked for the diff."""
    record = await store.get(READ, session_id)
    return record.value["gap"] if record and record.value["head"] == head else ""


def _gap(diff: Diff, pages: set[int], whole_files: set[str]) -> str:
    files, sentences = diff.changes.files, [diff.changes.left_out]
    skipped = {path for at, page in enumerate(diff.pages, 1) if at not in pages for path in page.paths} - whole_files
    if unread := [file.path for file in files if file.patch is None or file.path in skipped]:
        names = ", ".join("`" + shown_path(path).replace("`", "'") + "`" for path in unread[:MAX_NAMED])
        names += f", and {len(unread) - MAX_NAMED:,} more" if len(unread) > MAX_NAMED else ""
        sentences.insert(0, f"I did not read the diff of {len(unread):,} of the {len(files):,} files: {names}.")
    return " ".join(filter(None, sentences))
