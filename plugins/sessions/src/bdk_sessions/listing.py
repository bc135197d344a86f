"""Every session, a page at a time."""

from collections.abc import AsyncGenerator

from bdk.sessions import Session
from bdk.target import Target

MAX_PAGE = 1000


async def each_session(
    target: Target, *, page_size: int = MAX_PAGE, search: str | None = None
) -> AsyncGenerator[Session, None]:
    """Most recently updated first."""
    cursor = None
    while True:
        page = await target.sessions(limit=min(page_size, MAX_PAGE), cursor=cursor, search=search)
        for session in page.sessions:
            yield session
        if not (cursor := page.next_cursor):
            return
