"""Help for the whole shell and for a group of commands, from the table of names alone."""

from itertools import groupby
from operator import itemgetter

from bdk import registry
from bdk.cli.routing import commands, summaries
from bdk.plugin import GroupSpec
from bdk.text import table


def overview() -> str:
    claims = commands().claims
    sections: dict[str, list[tuple[str, str]]] = {}
    for word, group in groupby(sorted(map(str.split, claims)), itemgetter(0)):
        names = list(group)
        pack, spec = claims[" ".join(names[0])][0]
        summary = spec.summary if word in claims else group_summary(word)
        if below := dict.fromkeys(words[1] for words in names if words[1:]):
            summary = f"{summary} Subcommands: {', '.join(below)}.".strip()
        sections.setdefault(pack, []).append((word, summary))
    width = max((len(word) for rows in sections.values() for word, _ in rows), default=0)
    blocks = [
        f"{pack}:\n" + table([(word.ljust(width), summary) for word, summary in rows], "  ")
        for pack, rows in sorted(sections.items())
    ]
    return "\n\n".join(
        [
            "bdk builds, runs and deploys agents.",
            "Usage: bdk <command> [options]",
            *blocks,
            "Run bdk help <command> for its options, or bdk --describe for the catalogue.",
        ]
    )


def group_summary(group: str) -> str:
    claims = registry.installed().declared(GroupSpec).claims
    return claims[group][0][1].summary if group in claims else ""


def subcommands(group: str) -> str:
    rows = [(name, summary) for name, summary in summaries().items() if name.startswith(f"{group} ")]
    return "Commands:\n" + table(rows, "  ") if rows else ""


def group_help(group: str) -> str:
    ending = f"Run bdk {group} <command> --help for its options."
    blocks = [group_summary(group), f"Usage: bdk {group} <command> [options]", subcommands(group), ending]
    return "\n\n".join(filter(None, blocks))
