"""What the checkout holds, and ways to install it."""

import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
MANIFESTS = [ROOT / "core/pyproject.toml", *sorted(ROOT.glob("plugins/*/pyproject.toml"))]
PROJECTS = {manifest.parent.name: tomllib.loads(manifest.read_text())["project"] for manifest in MANIFESTS}
PACKS = [name for name in PROJECTS if name != "core"]
VERSION = PROJECTS["core"]["version"]
NAMES = [project["name"] for project in PROJECTS.values()]


def shell(command, *, cwd, check=True, **env):
    """Run a command line away from the environment of the tests. A failure shows its output."""
    inherited = {name: value for name, value in os.environ.items() if name not in ("VIRTUAL_ENV", "PYTHONPATH")}
    settings = {"UV_PYTHON": sys._base_executable, "UV_COMPILE_BYTECODE": "0"}
    env = inherited | settings | {name: str(value) for name, value in env.items()}
    done = subprocess.run(command, shell=True, cwd=cwd, env=env, capture_output=True, text=True)
    assert not (check and done.returncode), f"{command}\n{done.stdout}\n{done.stderr}"
    return done


def activated(venv):
    return {"PATH": f"{venv}/bin{os.pathsep}{os.environ['PATH']}", "UV_PYTHON": venv / "bin/python"}


def installed_versions(venv):
    """Of the distributions whose names are ours, or look it."""
    found = (info.stem.split("-") for info in venv.glob("lib/*/site-packages/bdk*.dist-info"))
    return {name.replace("_", "-"): version for name, version in found}


def write_decoy(folder, name, version):
    """A wheel that stands in for a stranger's upload."""
    stem = f"{name.replace('-', '_')}-{version}"
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
