"""Answers a shell's Tab key."""

from collections.abc import Sequence

from bdk.cli.console import Console
from bdk.cli.routing import commands, next_words, route, summaries
from bdk.text import shorten


def complete(words: Sequence[str], console: Console) -> None:
    """Print what the last of `words` could become, each with a tab and its description."""
    *before, partial = words or [""]
    name, rest = route(before[1:] if before[:1] == ["help"] else before)
    found: dict[str, str] = {}
    if partial.startswith("-"):
        found = {} if "--" in rest else _options(name, rest, console)
    elif not rest:
        known = summaries()
        found = {word: known.get(f"{name} {word}".strip(), "") for word in next_words(name)}
    for word, description in found.items():
        if word.startswith(partial):
            console.line(f"{word}\t{shorten(description)}".rstrip())


def _options(name: str, rest: Sequence[str], console: Console) -> dict[str, str]:
    if name not in commands():
        return {"--help": "Show the commands.", "--describe": "Print the catalogue."}
    from bdk.cli.parsing import build
    from bdk.cli.usage import usable_options

    options = usable_options(build(commands()[name], console))
    return {f"--{each.name}": each.description for each in options if each.is_list() or f"--{each.name}" not in rest}
