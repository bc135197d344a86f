"""Installs packs the way that a wheel does: a module, and metadata with an entry point."""

import os
from pathlib import Path

from bdk.testing import write_project

SAMPLE = Path(__file__).parent / "sample"


def install(folder, name, source=None):
    """Returns the environment in which bdk finds the packs in `folder`."""
    info = f"{name}_pack-1.2.dist-info"
    files = {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}-pack\nVersion: 1.2\n",
        f"{info}/entry_points.txt": f"[bdk]\n{name} = {name}_plugin\n",
    }
    write_project(folder, files | ({f"{name}_plugin.py": source} if source else {}))
    return {"PYTHONPATH": os.pathsep.join([str(folder), str(SAMPLE)])}
