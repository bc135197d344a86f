"""Entry points and versions, read from the metadata folders on `sys.path`.

`importlib.metadata` gives the same answers, but importing it and letting it parse every distribution's entry points
takes half as long as the rest of `bdk --help`.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from importlib.metadata import Distribution


class EntryPoint(NamedTuple):
    name: str
    value: str
    distribution: str

    @property
    def module(self) -> str:
        return self.value.partition(":")[0]

    @property
    def dist(self) -> "Distribution":
        from importlib.metadata import distribution

        return distribution(self.distribution)


def entry_points(group: str) -> Iterator[EntryPoint]:
    for distribution, text in _entry_point_files():
        if group not in text:
            continue
        section = None
        for line in map(str.strip, text.splitlines()):
            name, equals, value = line.partition("=")
            if line.startswith("["):
                section = line.strip("[]")
            elif section == group and equals and not line.startswith(("#", ";")):
                yield EntryPoint(name.strip(), "".join(value.partition("[")[0].split()), distribution)


def version(distribution: str) -> str:
    folder = _folders().get(_key(distribution))
    if folder and (found := _read(folder, "METADATA").partition("\nVersion:")[2].partition("\n")[0].strip()):
        return found
    from importlib import metadata

    return metadata.version(distribution)


def _entry_point_files() -> Iterable[tuple[str, str]]:
    """Each distribution's name, and the file's text."""
    if _folders():
        return ((name, _read(folder, "entry_points.txt")) for name, folder in _folders().items())
    from importlib import metadata

    found = {_key(each.name): each for each in reversed(list(metadata.distributions())) if each.name}
    return ((each.name, each.read_text("entry_points.txt") or "") for each in found.values())


@cache
def _folders() -> dict[str, str]:
    """By distribution. Of two with one name, the first on the path counts, as it does for imports.

    Empty if an archive or an egg is on the path. Those are rare, and left to the standard library.
    """
    if any(os.path.isfile(place) or str(place).endswith(".egg") for place in sys.path):  # noqa: PTH113
        return {}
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
