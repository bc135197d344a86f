"""Finds the projects in a folder without importing any of their code."""

import re
from pathlib import Path

from attrs import frozen

from bdk.errors import InvalidError, NotFoundError, UsageError

AGENT_FOLDERS = ("bot", "agent")
RESERVED_SLUGS = ("v1", "playground", "docs")
SLUG = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]*")

_MARKERS = ("instructions.md", "instructions.py", "instructions", "agent.py")


@frozen
class Location:
    slug: str
    root: Path
    slugged: bool
    """Whether the project is a child of the folder that was searched."""

    def state_dir(self, state_root: Path | None) -> Path:
        if state_root is None:
            return self.root / ".bdk"
        return state_root.resolve() / self.slug if self.slugged else state_root.resolve()


def agent_folder(root: Path) -> Path | None:
    """`root`'s `bot/` or `agent/`, if `root` is a project."""
    if marked := _marked_folder(root):
        return marked
    # An unfinished bot/ counts, so that validation can say what it lacks. A child project called bot does not.
    return root / "bot" if (root / "bot").is_dir() and not _marked_folder(root / "bot") else None


def find_projects(directory: Path) -> list[Location]:
    """The project in `directory`, or else those in its child folders. Raises `NotFoundError` if there is none."""
    return [_checked(location) for location in _search(directory)]


def choose_project(directory: Path, slug: str | None = None) -> Location:
    """The only project in `directory`, or the one called `slug`."""
    found = _search(directory)
    matches = [location for location in found if slug in (None, location.slug)]
    slugs = ", ".join(location.slug for location in found)
    if not matches:
        raise NotFoundError(f"No agent '{slug}' in {directory.resolve()}. It holds: {slugs}.", code="unknown_agent")
    if len(matches) > 1:
        raise UsageError(f"{directory.resolve()} holds several agents. Choose one with --slug: {slugs}.")
    return _checked(matches[0])


def slug_of(name: str) -> str:
    """`name`, or the nearest thing to it that is a valid slug."""
    slug = name if SLUG.fullmatch(name) else re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("_-") or "agent"
    return f"{slug}-agent" if slug in RESERVED_SLUGS else slug


def _search(directory: Path) -> list[Location]:
    directory = directory.resolve()
    if not directory.is_dir():
        raise NotFoundError(f"{directory} is not a folder. Check --dir.", code="no_project")
    if agent_folder(directory):
        return [Location(slug_of(directory.name), directory, slugged=False)]
    if found := [Location(child.name, child, True) for child in sorted(directory.iterdir()) if _is_project(child)]:
        return found
    enclosing = next(filter(_marked_folder, directory.parents), None)
    remedy = f"Pass --dir {enclosing}." if enclosing else "Pass --dir, or create one with `bdk init DIR`."
    raise NotFoundError(f"No agent in {directory}: expected bot/instructions.md. {remedy}", code="no_project")


def _is_project(child: Path) -> bool:
    try:
        return not child.name.startswith((".", "_")) and agent_folder(child) is not None
    except PermissionError:
        return False


def _marked_folder(root: Path) -> Path | None:
    folders = (root / name for name in AGENT_FOLDERS)
    return next((folder for folder in folders if any((folder / marker).exists() for marker in _MARKERS)), None)


def _checked(location: Location) -> Location:
    if location.slug != (valid := slug_of(location.slug)):
        raise InvalidError(
            f"The folder {location.root} cannot name an agent: a slug is letters, digits, _ and -, "
            f"and none of {', '.join(RESERVED_SLUGS)}. Rename it, for example to {valid}.",
            code="invalid_slug",
        )
    return location
