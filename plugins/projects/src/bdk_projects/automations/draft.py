"""The project as it is put together. An Automation's text enters it only through the functions here."""

import json
from collections import Counter
from pathlib import Path

from attrs import Factory, define

from bdk_projects.scaffold import project_name


@define
class Draft:
    name: str
    files: dict[str, str] = Factory(dict)
    warnings: list[str] = Factory(list)
    steps: list[str] = Factory(list)
    connections: list[str] = Factory(list)
    packs: set[str] = Factory(set)
    _taken: set[tuple[str, str]] = Factory(set)
    _counts: Counter[tuple[str, str]] = Factory(Counter)

    def free_name(self, folder: str, stem: str) -> str:
        """`stem`, with a number if `folder` already has it."""
        name = stem
        while (folder, name) in self._taken:
            self._counts[folder, stem] += 1
            name = f"{stem}-{self._counts[folder, stem] + 1}"
        self._taken.add((folder, name))
        return name


def slug(text: str, limit: int) -> str:
    """A file's name: ASCII letters, digits and dashes, starting with a letter."""
    name = project_name(Path(text[:1000].replace("/", " ").replace("\\", " ")))
    return (name if name[0].isalpha() else f"x-{name}")[:limit].rstrip("-")


def literal(value: str | list[str]) -> str:
    """As Python source, on one line of ASCII."""
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    return json.dumps(value) if value.isascii() else ascii(value)


def comment(label: str, value: object) -> str:
    """One line. Keep it out of a file's first two, where Python reads an encoding from a comment."""
    return f"# {label}: {json.dumps(value)}"
