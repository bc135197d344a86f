"""bdk's manual: its pages, and a search of their sections. Other packs may use `pages` and `search`."""

import re
from functools import cache
from pathlib import Path

from attrs import frozen
from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.anchors import anchors_plugin

_BUNDLED = Path(__file__).with_name("_manual")
FOLDER = _BUNDLED if _BUNDLED.is_dir() else Path(__file__).parents[4] / "docs"
_FIRST = ("quickstart", "install", "project-layout")
_EXCERPT_CHARS = 220

_markdown = MarkdownIt("js-default").use(anchors_plugin, max_level=6)


@frozen
class Section:
    page: str
    page_title: str
    heading: str
    anchor: str
    text: str


@frozen
class Page:
    name: str
    title: str
    markdown: str
    html: str
    sections: list[Section]


@frozen
class Hit:
    section: Section
    excerpt: str


@cache
def pages() -> dict[str, Page]:
    """By name: the introductory pages, then the others by title."""
    rank = {name: place for place, name in enumerate(_FIRST)}
    found = sorted(
        map(_read, FOLDER.glob("*.md")), key=lambda page: (rank.get(page.name, len(rank)), page.title.lower())
    )
    return {page.name: page for page in found}


def search(query: str, limit: int = 30) -> list[Hit]:
    """The sections that hold every word of `query`, best first."""
    words = query.lower().split()
    scored = []
    for page in pages().values() if words else ():
        for section in page.sections:
            title, heading, text = page.title.lower(), section.heading.lower(), section.text.lower()
            scores = [8 * (word in heading) + 4 * (word in title) + min(text.count(word), 4) for word in words]
            if all(scores):
                start = text.rfind(" ", 0, max(text.find(words[0]) - _EXCERPT_CHARS // 3, 0)) + 1
                scored.append((sum(scores), Hit(section, section.text[start : start + _EXCERPT_CHARS])))
    return [hit for _, hit in sorted(scored, key=lambda pair: -pair[0])[:limit]]


def _read(file: Path) -> Page:
    source = file.read_text("utf-8")
    tokens = _markdown.parse(source)
    parts: list[tuple[str, list[str]]] = []
    for token in tokens:
        if token.type == "heading_open":
            parts.append((str(token.attrs["id"]), []))
        elif parts and token.type in ("inline", "fence"):
            parts[-1][1].append(
                "".join(child.content or " " * (child.type == "softbreak") for child in token.children or [token])
            )
        _relink(token.children or [])
    title = parts[0][1][0] if parts else file.stem
    sections = [Section(file.stem, title, texts[0], anchor, " ".join(texts[1:])) for anchor, texts in parts]
    html = _markdown.renderer.render(tokens, _markdown.options, {})
    # What scrolls sideways must be reachable by keyboard.
    return Page(file.stem, title, source, re.sub(r"<(pre|table)>", r'<\1 tabindex="0">', html), sections)


def _relink(tokens: list[Token]) -> None:
    for token in tokens:
        if token.type == "link_open":
            token.attrs["href"] = re.sub(r"^([\w-]+)\.md", r"\1", str(token.attrs["href"]))
