"""Puts the repository's manual in the package. An sdist carries it, and an editable install reads it in place."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundleManual(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        if version == "editable" or (root / "src/bdk_playground/_manual").is_dir():
            return
        source = "src/" if self.target_name == "sdist" else ""
        build_data["force_include"][str(root.parents[1] / "docs")] = f"{source}bdk_playground/_manual"
