"""Entry points and versions, read from the metadata folders on `sys.path`.

`importlib.metadata` gives the same answers, but importing it and letting it parse every distribution's entry points
takes half as long as the rest of `bdk --help`.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from importlib.metadata import Distribution


class EntryPoint(NamedTuple):
    name: str
    value: str
    folder: str
    """Its distribution's metadata."""

    @property
    def module(self) -> str:
        return self.value.partition(":")[0]

    @property
    def dist(self) -> "Distribution":
        from importlib.metadata import Distribution

        return Distribution.at(self.folder)


def entry_points(group: str) -> Iterator[EntryPoint]:
    for folder in _folders().values():
        for line in _read(folder, "entry_points.txt").partition(f"[{group}]\n")[2].splitlines():
            name, equals, value = (part.strip() for part in line.partition("="))
            if name.startswith("["):
                break
            if equals and not name.startswith(("#", ";")):
                yield EntryPoint(name, value.partition("[")[0].replace(" ", ""), folder)


def version(distribution: str) -> str:
    """Of one that is installed from a wheel."""
    return _read(_folders()[_key(distribution)], "METADATA").partition("\nVersion:")[2].partition("\n")[0].strip()


@cache
def _folders() -> dict[str, str]:
    """By distribution. Of two with one name, the first on the path counts, as it does for imports."""
    found: dict[str, str] = {}
    for place in sys.path:
        with suppress(OSError):
            for name in os.listdir(place or "."):  # noqa: PTH208 - pathlib is slow to import too
                if name.endswith((".dist-info", ".egg-info")):
                    found.setdefault(_key(name.rpartition(".")[0].partition("-")[0]), os.path.join(place, name))  # noqa: PTH118
    return found


def _key(name: str) -> str:
    return name.lower().replace("-", "_").replace(".", "_")


def _read(folder: str, name: str) -> str:
    try:
        with open(f"{folder}/{name}", encoding="utf-8", errors="replace") as file:  # noqa: PTH123
            return file.read()
    except OSError:
        return ""
