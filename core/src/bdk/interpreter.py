"""Chooses the Python that loads a project, so that its tools get the project's own dependencies.

launch = launch_for(project, "serve", "--dir", str(project))
subprocess.Popen(launch.argv, env=launch.env)
"""

import json
import os
import re
import site
import sys
from pathlib import Path
from typing import NamedTuple

from bdk.errors import UnsupportedError

_PYTHON = "Scripts/python.exe" if os.name == "nt" else "bin/python"
_SITE = "Lib/site-packages" if os.name == "nt" else "lib/*/site-packages"

# Set in a project's Python that borrows bdk: bdk's own interpreter, then its site folders.
_HOME_OPTION = "bdk_home"
_BORROW = (
    "import json,runpy,site,sys;"
    f"[site.addsitedir(folder) for folder in json.loads(sys._xoptions['{_HOME_OPTION}'])[1:]];"
    "runpy.run_module(sys.argv.pop(1),run_name='__main__',alter_sys=True)"
)


class Launch(NamedTuple):
    argv: list[str]
    env: dict[str, str]


def launch_for(project: Path | None, *args: str, module: str = "bdk") -> Launch:
    """How to run `python -m module args` for `project`: in its `.venv` if it has one, otherwise in bdk's own.

    A `.venv` without bdk borrows this one's packages, after its own. `env` is a copy of `os.environ`, adjusted.
    """
    home = _home()
    env = dict(os.environ)
    venv = _venv_of(project) if project else None
    if venv is None:
        return Launch([home[0], "-P", "-m", module, *args], env)
    python = venv / _PYTHON
    if not python.exists():
        raise UnsupportedError(f"{python} is missing. Delete {venv} and make it again, with uv sync.", code="bad_venv")
    env |= {"VIRTUAL_ENV": str(venv), "PATH": os.pathsep.join([str(python.parent), env.get("PATH", os.defpath)])}
    if any(venv.glob(f"{_SITE}/bdk_core-*.dist-info")):
        return Launch([str(python), "-P", "-m", module, *args], env)
    _require_same_minor(venv)
    return Launch([str(python), "-P", "-X", f"{_HOME_OPTION}={json.dumps(home)}", "-c", _BORROW, module, *args], env)


def project_launch(project: Path, *args: str) -> Launch | None:
    """`launch_for`, or `None` if this process is already the right one to load `project`."""
    venv = _venv_of(project)
    if venv is None or venv.samefile(sys.prefix) or Path(sys.executable) == venv / _PYTHON:
        return None
    return launch_for(project, *args)


def project_folder(directory: Path, slug: str | None = None) -> Path:
    """For `--dir` and `--slug`: the chosen child project if it has a `.venv`, otherwise `directory`."""
    if _holds_agent(directory) or not directory.is_dir():
        return directory
    children = [child for child in directory.iterdir() if slug in (None, child.name) and _holds_agent(child)]
    return children[0] if len(children) == 1 and _venv_of(children[0]) else directory


def _holds_agent(folder: Path) -> bool:
    # Unlike Path.is_dir, this is false for a folder that we may not enter.
    return any(os.path.isdir(folder / name) for name in ("bot", "agent"))  # noqa: PTH112


def _venv_of(project: Path) -> Path | None:
    venv = project.absolute() / ".venv"
    return venv if (venv / "pyvenv.cfg").is_file() else None


def _home() -> list[str]:
    if borrowed := sys._xoptions.get(_HOME_OPTION):
        return list(json.loads(borrowed))
    sites = {*site.getsitepackages(), site.getusersitepackages()}
    return [sys.executable, *(folder for folder in sys.path if folder in sites)]


def _require_same_minor(venv: Path) -> None:
    config = (venv / "pyvenv.cfg").read_text("utf-8", "replace")
    found = re.search(r"^version(?:_info)?\s*=\s*(\d+\.\d+)", config, re.MULTILINE)
    ours = f"{sys.version_info.major}.{sys.version_info.minor}"
    if not found or found[1] != ours:
        theirs = f"Python {found[1]}" if found else "an unknown Python"
        remedy = f"Make it again with uv sync --python {ours}, or install bdk into it."
        raise UnsupportedError(f"{venv} has {theirs}, and bdk runs on {ours}. {remedy}", code="python_mismatch")
