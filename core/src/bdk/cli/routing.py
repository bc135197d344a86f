"""Finds a command in the table of names, without importing it."""

from collections.abc import Iterable, Sequence

from bdk import registry
from bdk.bundled import install_hint
from bdk.errors import UsageError
from bdk.plugin import CommandSpec
from bdk.text import shorten


def commands() -> registry.Declared[CommandSpec]:
    return registry.installed().declared(CommandSpec)


def summaries() -> dict[str, str]:
    """Every command's summary by name, also where two packs claim the name."""
    return {name: claims[0][1].summary for name, claims in sorted(commands().claims.items())}


def next_words(prefix: str) -> list[str]:
    """The words that can follow `prefix` in a command's name."""
    start = f"{prefix} " if prefix else ""
    return sorted({name.removeprefix(start).split()[0] for name in commands() if name.startswith(start)})


def route(tokens: Sequence[str]) -> tuple[str, list[str]]:
    """The longest leading words that name a command or a group of commands, and the other tokens."""
    words: list[str] = []
    for word in tokens[: registry.MAX_WORDS]:
        if word not in next_words(" ".join(words)):
            break
        words.append(word)
    return " ".join(words), list(tokens[len(words) :])


def unknown_command(group: str, word: str) -> UsageError:
    name = f"{group} {shorten(word, 40)}".strip()
    see = f"See {' '.join(['bdk', *group.split(), 'help'])}."
    if word.startswith("-"):
        option = shorten(word.partition("=")[0], 40)
        return UsageError(f"Options go after the command's whole name, and {option} is before it. {see}")
    hint = (None if group else install_hint("command", word)) or suggestion(word, next_words(group)) or see
    return UsageError(f"Unknown command '{name}'. {hint}", code="unknown_command")


def suggestion(word: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(word[:40].lower(), list(known), n=1, cutoff=0.65)
    return f"Did you mean {close[0]}?" if close else ""
