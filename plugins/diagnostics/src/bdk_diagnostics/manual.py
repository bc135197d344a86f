"""The manual's tools. They need no server."""

from types import ModuleType
from typing import Any

from bdk.bundled import install_hint
from bdk.errors import NotFoundError, UnsupportedError
from bdk.text import shorten

MAX_HITS = 10
PAGE_CHARS = 16_000


async def search(arguments: dict[str, Any]) -> dict[str, Any]:
    """Find the sections of bdk's manual that hold every word of the query. Use a few keywords."""
    hits = [
        {"page": hit.section.page, "heading": hit.section.heading, "excerpt": hit.excerpt}
        for hit in _manual().search(arguments["query"], MAX_HITS + 1)
    ]
    return {"data": {"hits": hits[:MAX_HITS]}, "truncated": len(hits) > MAX_HITS}


async def get(arguments: dict[str, Any]) -> dict[str, Any]:
    """A page of bdk's manual, as Markdown. Pass `next` as `offset` for the rest."""
    pages, start = _manual().pages(), int(arguments.get("offset", 0))
    if (page := pages.get(arguments["page"].lower().removesuffix(".md"))) is None:
        raise NotFoundError(f"There is no page '{shorten(arguments['page'])}'. The pages are: {', '.join(pages)}.")
    end = start + PAGE_CHARS
    more = end < len(page.markdown)
    data = {"page": page.name, "markdown": page.markdown[start:end], "next": end if more else None}
    return {"data": data, "truncated": more}


def _manual() -> ModuleType:
    try:
        from bdk_playground import manual
    except ImportError:
        raise UnsupportedError(f"There is no manual. {install_hint('command', 'docs')}", code="missing_pack") from None
    return manual
