"""Makes the root distribution depend on every member of the workspace.

The members are on no index, so the root names them by path. Wheels for use elsewhere are built with
BDK_RELEASE=1, which pins exact versions instead: those hold a local segment, which no public index accepts.
"""

import os
import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class MemberDependencies(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        root = Path(self.root)
        manifests = [root / "core/pyproject.toml", *sorted(root.glob("plugins/*/pyproject.toml"))]
        metadata["dependencies"] = [requirement(manifest) for manifest in manifests]


def requirement(manifest: Path) -> str:
    project = tomllib.loads(manifest.read_text(encoding="utf-8"))["project"]
    if os.environ.get("BDK_RELEASE"):
        return f"{project['name']}=={project['version']}"
    return f"{project['name']} @ {manifest.parent.as_uri()}"
