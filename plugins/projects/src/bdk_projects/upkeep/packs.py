"""Adds packs to this copy of bdk, and removes them."""

import re
import tempfile
from collections.abc import Sequence
from importlib import invalidate_caches
from importlib.metadata import Distribution
from pathlib import Path
from typing import Any

from attrs import evolve
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from bdk import bundled, registry
from bdk.cli.inputs import absolute
from bdk.errors import ConflictError, InvalidError, NotFoundError
from bdk.text import shorten
from bdk_projects.upkeep import receipt
from bdk_projects.upkeep.installation import CORE, KIT, Installation, installed
from bdk_projects.upkeep.sources import Source

BUNDLED = [f"bdk-{pack}" for pack in bundled.packs()]
RESERVED = ["bdk", CORE, KIT, *BUNDLED]


def requirements_for(texts: Sequence[str], installation: Installation, *, editable: bool) -> list[str]:
    """For these, and for the bundled packs that they need, which no index has."""
    requirements = [requirement_for(text, installation) for text in texts]
    if not editable:
        requirements = [_named_if_bundled(each) for each in requirements]
    named = {canonicalize_name(each.name) for each in filter(None, map(_parse, requirements))}
    needed = bundled.missing(name.removeprefix("bdk-") for name in named.intersection(BUNDLED))
    return requirements + [
        requirement_for(f"bdk-{pack}", installation) for pack in needed if f"bdk-{pack}" not in named
    ]


def requirement_for(text: str, installation: Installation) -> str:
    """What to tell the installer for a path, a URL or a requirement. A bundled pack comes from bdk's own source."""
    if re.match(r"[a-z][a-z+]*://", text):
        return text
    named = _parse(text)
    if (
        text.startswith((".", "~"))
        or text.endswith((".whl", ".tar.gz"))
        or (named is None and re.search(r"[/\\]", text))
    ):
        if not (path := absolute(text)).exists():
            raise NotFoundError(f"{path} does not exist.")
        return str(path)
    if named is None:
        raise InvalidError(f"'{shorten(text)}' is not a path, a URL or a package's name.")
    name: str = canonicalize_name(named.name)
    if not named.url and f"bdk-{name}" in RESERVED:
        name = f"bdk-{name}"  # As `bdk plugins` lists it. On an index, the short name is a stranger's.
    if not named.url and Path(text, "pyproject.toml").is_file():
        raise InvalidError(f"{text} is a folder here, and could be anyone's package on an index. Write ./{text}.")
    if name in RESERVED and name not in BUNDLED:
        raise InvalidError(f"{name} is not a pack. To get a newer bdk, run bdk update.")
    if name not in BUNDLED or named.url:
        return text
    if not named.specifier.contains(registry.version(), prereleases=True):
        raise InvalidError(f"{name} has bdk's own version, {registry.version()}. Leave out {named.specifier}.")
    root = installation.source
    if root is None or root.kind == "archive":
        raise NotFoundError(f"{name} is on no index, and this bdk came from wheels. Give the path of the pack's wheel.")
    member = evolve(root, revision=root.commit).member(f"plugins/{name.removeprefix('bdk-')}")
    return member.requirement(f"{name}[{','.join(sorted(named.extras))}]" if named.extras else name)


def open_to_strangers(requirements: Sequence[str]) -> set[str]:
    """Those of bdk's own names that an upload to a public index could satisfy."""
    loose = (each for each in filter(None, map(_parse, requirements)) if not (each.url or "+" in str(each.specifier)))
    return {name for each in loose if (name := canonicalize_name(each.name)) in RESERVED}


async def install(installation: Installation, requirements: Sequence[str], *, editable: bool) -> list[str]:
    """The names of the distributions that were added or replaced."""
    before = {name: _stamp(each) for name, each in installed().items()}
    with tempfile.TemporaryDirectory(prefix="bdk-") as folder:
        # No index can offer this version, so a pack's dependencies cannot replace bdk with a stranger's upload.
        pins = Path(folder, "constraints.txt")
        pins.write_text("".join(f"{name}=={registry.version()}\n" for name in RESERVED))
        await installation.run(installation.install_command(requirements, editable=editable), constraints=pins)
    invalidate_caches()
    changed = {name: each for name, each in installed().items() if before.get(name) != _stamp(each)}
    if installation.method == "uv-tool":
        receipt.change(installation.prefix, add=_receipt_entries(requirements, changed))
    return sorted(changed)


def removable(names: Sequence[str]) -> list[str]:
    """The distributions of these packs. Raises a `BdkError` if one is not installed, or is needed."""
    packs = {pack.name: pack.entry.dist.name for pack in registry.installed().packs}
    chosen: list[str] = list(dict.fromkeys(canonicalize_name(packs.get(name, name)) for name in names))
    present = installed()
    for name in chosen:
        if name not in {canonicalize_name(each) for each in packs.values()}:
            raise NotFoundError(f"No pack called '{shorten(name)}' is installed. bdk plugins lists them.")
        if name == CORE:
            raise InvalidError("The core is bdk itself. Remove it with the program that installed it.")
        others = {other: each for other, each in present.items() if other not in (*chosen, KIT)}
        if users := sorted(other for other, each in others.items() if name in _needs(each)):
            raise ConflictError(f"{name} is needed by {', '.join(users)}. Name those too, or keep it.")
    return chosen


async def uninstall(installation: Installation, names: Sequence[str]) -> None:
    await installation.run(installation.uninstall_command(names))
    if installation.method == "uv-tool":
        receipt.change(installation.prefix, remove=names)


def _named_if_bundled(requirement: str) -> str:
    """A bundled pack's folder is installed as its name is. As a bare path, uv would make the core editable."""
    folder = Path(requirement)
    name = f"bdk-{folder.name}"
    is_bundled = folder.is_absolute() and name in BUNDLED and (folder.parent.parent / "core/src/bdk").is_dir()
    return f"{name} @ {folder.as_uri()}" if is_bundled else requirement


def _receipt_entries(requirements: Sequence[str], changed: dict[str, Distribution]) -> dict[str, dict[str, Any]]:
    entries: dict[str, dict[str, Any]] = {}
    for named in filter(None, map(_parse, requirements)):
        fields = {"specifier": str(named.specifier), "extras": sorted(named.extras)}
        entries[canonicalize_name(named.name)] = {key: value for key, value in fields.items() if value}
    present = installed()
    for name in {*entries, *changed} & set(present):
        if source := Source.of(present[name]):
            entries[name] = {key: value for key, value in entries.get(name, {}).items() if key == "extras"}
            entries[name] |= receipt.origin(source)
    # The kit brings its own members, and must stay free to move them.
    return {
        name: each for name, each in entries.items() if name in present and not (KIT in present and name in RESERVED)
    }


def _needs(distribution: Distribution) -> set[str]:
    needed = filter(None, map(_parse, distribution.requires or ()))
    return {canonicalize_name(each.name) for each in needed if not each.marker or each.marker.evaluate({"extra": ""})}


def _stamp(distribution: Distribution) -> tuple[object, ...]:
    return distribution.version, distribution.read_text("RECORD")


def _parse(text: str) -> Requirement | None:
    try:
        return Requirement(text)
    except InvalidRequirement:
        return None
