"""The skills that teach a coding agent to use bdk, and their copies in a user's folders.

Each folder of skills has a record of what bdk wrote there. Nothing else in it is replaced or removed.
"""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

from attrs import frozen

from bdk.private_files import write_private

RECORD = ".bdk-skills.json"
_OTHER_TOOLS = (".claude", ".codex", ".cursor")


@frozen
class Change:
    action: Literal["write", "current", "remove", "keep"]
    """`keep` is for a file that bdk did not write, or that was edited since."""
    file: Path

    @property
    def name(self) -> str:
        return self.file.parent.name


def bundled() -> dict[str, bytes]:
    return {file.parent.name: file.read_bytes() for file in sorted(Path(__file__).parent.glob("*/SKILL.md"))}


def folders(base: Path) -> list[Path]:
    """`.agents/skills`, then those of the tools that are set up under `base`. People often link them together."""
    tools = [".agents", *(tool for tool in _OTHER_TOOLS if (base / tool).is_dir())]
    return list(dict.fromkeys((base / tool / "skills").resolve() for tool in tools))


def plan(folder: Path, *, force: bool = False) -> list[Change]:
    skills, recorded = bundled(), _recorded(folder)
    changes = []
    for name in dict.fromkeys([*skills, *recorded]):
        file = folder / name / "SKILL.md"
        found = _digest(file.read_bytes()) if file.is_file() else None
        ours = found == recorded.get(name)
        if name not in skills:
            changes += [Change("remove" if ours else "keep", file)] if found else []
        elif found == _digest(skills[name]):
            changes.append(Change("current", file))
        else:
            changes.append(Change("write" if found is None or ours or force else "keep", file))
    return changes


def apply(folder: Path, changes: list[Change]) -> None:
    skills = bundled()
    for change in changes:
        if change.action == "write":
            change.file.parent.mkdir(parents=True, exist_ok=True)
            change.file.unlink(missing_ok=True)  # A link's target is not ours to write.
            change.file.write_bytes(skills[change.name])
        elif change.action == "remove":
            change.file.unlink()
            with suppress(OSError):  # The user's own files may be beside it.
                change.file.parent.rmdir()
    record = {each.name: _digest(skills[each.name]) for each in changes if each.action in ("write", "current")}
    if record != _recorded(folder):
        write_private(folder / RECORD, json.dumps(record, indent=2) + "\n")


def _recorded(folder: Path) -> dict[str, str]:
    """Without a readable record, nothing counts as bdk's."""
    with suppress(FileNotFoundError, ValueError):
        if isinstance(record := json.loads((folder / RECORD).read_bytes()), dict):
            return {name: digest for name, digest in record.items() if re.fullmatch(r"[a-z0-9-]{1,64}", name)}
    return {}


def _digest(content: bytes) -> str:
    # git may have changed the line ends of a project's copy.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
