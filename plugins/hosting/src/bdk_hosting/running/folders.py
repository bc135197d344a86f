"""Where a deployment's files are."""

import os
import re
import shutil
from pathlib import Path

from attrs import frozen

from bdk_hosting.plane.records import Release


@frozen
class Folders:
    """Each is given to a sandbox whole, so that nothing inside one can change what the path means."""

    root: Path

    @property
    def data(self) -> Path:
        """The agent's state and home folder, which outlast releases."""
        return self.root / "data"

    @property
    def cache(self) -> Path:
        """uv's. One shared between deployments would let a build change another's packages."""
        return self.root / "cache"

    def release(self, release_id: str) -> Path:
        return self.root / "releases" / release_id

    def source(self, release: Release) -> Path:
        """Named as a clone would be, since a project takes its name, and its Slack variables', from its folder."""
        name = release.repo.rstrip("/").rpartition("/")[2].removesuffix(".git")
        return self.release(release.id) / "source" / (re.sub(r"[^\w.-]+", "-", name)[:100].strip(".") or "agent")

    def venv(self, release_id: str) -> Path:
        return self.release(release_id) / "venv"


def remove(folder: Path) -> None:
    """Also what a deployment has made read-only."""
    for parent, children, _ in os.walk(folder):
        for child in (Path(parent, name) for name in children):
            if not child.is_symlink():
                child.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
