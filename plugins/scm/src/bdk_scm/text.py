"""Makes a model's text safe to post, and marks our comments so that they can be found again."""

import hashlib
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from bdk.channels import split_markdown

if TYPE_CHECKING:
    from bdk_scm.forge import Forge

# An address such as a@b.example mentions nobody. Escapes and entities are decoded before mentions are looked for.
_AT = r"(?:(?<![A-Za-z0-9])@|&#0{0,7}64;|&#x0{0,6}40;|&commat;)"
TEAM_MENTIONS = re.compile(_AT + r"(?=[\w.-]{0,255}[/\\&])", re.IGNORECASE)
ALL_MENTIONS = re.compile(_AT + r"""(?=[\w{"\\&.])""", re.IGNORECASE)
_QUICK_ACTION = re.compile(r"^([^\S\n]*)(?=/\w+(?:\s|$))", re.MULTILINE)
_BREAK = "\u200b"
_TAG = re.compile(r"bdk:([A-Za-z0-9-]+)")
TAG_ROOM = 200


def defuse(text: str, forge: "Forge | type[Forge]") -> str:
    """`text` with a zero-width space in each mention of a group and before each quick action."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    if forge.quick_actions:
        # Also in code, since GitLab's idea of a code block has differed from Markdown's.
        text = _QUICK_ACTION.sub(rf"\1{_BREAK}", text)
    if not forge.mentions.search(text):
        return text
    harmless = _harmless_lines(text, forge.mentions)
    lines = enumerate(text.split("\n"))
    return "\n".join(line if at in harmless else forge.mentions.sub(rf"\g<0>{_BREAK}", line) for at, line in lines)


def _harmless_lines(text: str, mentions: re.Pattern[str]) -> set[int]:
    """Code, and paragraphs whose mentions are all in code: `@types/node` must survive being copied."""
    from markdown_it import MarkdownIt

    harmless: set[int] = set()
    harmful: set[int] = set()
    for token in MarkdownIt("commonmark").enable("table").parse(text):
        if token.map and token.type in ("fence", "code_block", "inline"):
            prose = (child.content for child in token.children or () if child.type != "code_inline")
            (harmful if any(map(mentions.search, prose)) else harmless).update(range(*token.map))
    return harmless - harmful


def comment_parts(text: str, forge: "Forge | type[Forge]") -> list[str]:
    """Defused pieces that each fit a comment. Cutting comes first, since a cut can put `/merge` at a line's start."""
    room = limit = forge.max_chars - TAG_ROOM
    while True:
        parts = [defuse(part, forge) for part in split_markdown(text, limit)]
        if all(len(part.encode("utf-16-le", "surrogatepass")) <= 2 * room for part in parts):
            return parts
        limit = limit * 3 // 4


def tagged(text: str, tags: Iterable[str], forge: "Forge") -> str:
    return f"{text.rstrip()}\n\n{forge.hidden.format(' '.join(f'bdk:{tag}' for tag in tags))}"


def untag(body: str, forge: "Forge") -> tuple[str, list[str]]:
    """A comment's text and tags. Only the last line counts, which a model never writes."""
    text, _, last = body.rstrip().rpartition("\n")
    tags = _TAG.findall(last) if last.startswith(forge.hidden.format("bdk:\0").partition("\0")[0]) else []
    return (text.rstrip(), tags) if tags else (body, [])


def digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]
