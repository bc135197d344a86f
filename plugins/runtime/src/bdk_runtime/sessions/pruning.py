"""Deletes old sessions."""

import asyncio
from typing import TYPE_CHECKING

from bdk.errors import NotFoundError

if TYPE_CHECKING:
    from bdk_runtime.target import LocalTarget

PAGE = 200


async def prune(target: "LocalTarget", before: str) -> int:
    async def remove(session_id: str) -> bool:
        try:
            return await target.host.desk.remove(session_id, idle_since=before)
        except NotFoundError:
            return False

    removed = 0
    cursor: str | None = f"{before}~ "
    while cursor:
        page = await target.sessions(limit=PAGE, cursor=cursor)
        removed += sum(await asyncio.gather(*(remove(each.session_id) for each in page.sessions if not each.running)))
        cursor = page.next_cursor
    return removed
