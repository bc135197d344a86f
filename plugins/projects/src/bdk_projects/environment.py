"""Sets up what a new project runs in: its `.venv`, and `bdk` on the PATH."""

import os
import shutil
import sys
import sysconfig
import tomllib
from pathlib import Path

from packaging.utils import canonicalize_name

from bdk.errors import BdkError
from bdk_projects.processes import output_of
from bdk_projects.upkeep.packs import open_to_strangers
from bdk_runtime.loading.files import read_text

_PYTHON = "Scripts/python.exe" if os.name == "nt" else "bin/python"


def dependencies(directory: Path) -> list[str]:
    """What the project's `pyproject.toml` lists. Raises `BdkError` if it cannot be read, or asks an index for bdk."""
    try:
        settings = tomllib.loads(read_text(directory / "pyproject.toml"))
    except tomllib.TOMLDecodeError as error:
        raise BdkError(f"pyproject.toml is not valid TOML: {error}.") from None
    requirements, sourced = [], set()
    match settings:
        case {"project": {"dependencies": list(listed)}}:
            requirements = [str(requirement) for requirement in listed]
    match settings:
        case {"tool": {"uv": {"sources": dict(sources)}}} if shutil.which("uv"):
            sourced = set(map(canonicalize_name, sources))
    if names := sorted(open_to_strangers(requirements) - sourced):
        raise BdkError(
            f"pyproject.toml lists {', '.join(names)}, which on an index could be anyone's. "
            "Remove that: the bdk command brings its own packs."
        )
    return requirements


async def install(directory: Path) -> None:
    """Install the project's dependencies in its `.venv`, with uv or else pip. Raises `BdkError` if that fails.

    A new `.venv` gets the Python that bdk runs on. From one that exists, nothing is removed.
    """
    requirements = dependencies(directory)
    venv, uv = directory / ".venv", shutil.which("uv")
    if not os.path.lexists(venv):
        create = [uv, "venv", "--no-project", "--python", sys.executable] if uv else [sys.executable, "-m", "venv"]
        try:
            await output_of([*create, venv], cwd=directory)
        except BaseException:
            # Every later command would try to start in a half-made one.
            shutil.rmtree(venv, ignore_errors=True)
            raise
    if requirements and uv:
        await output_of([uv, "pip", "install", "--python", venv / _PYTHON, "-r", "pyproject.toml"], cwd=directory)
    elif requirements:
        await output_of([venv / _PYTHON, "-m", "pip", "install", "--", *requirements], cwd=directory)


def cli_link() -> Path | None:
    """Where a link would put `bdk` on the PATH, or `None` if it is there. Raises `BdkError` if no link would."""
    if shutil.which("bdk"):
        return None
    link = Path.home() / ".local" / "bin" / "bdk"
    if not _script().is_file():
        raise BdkError(f"bdk is not on your PATH. Run it as {sys.executable} -m bdk.")
    if link.parent not in map(Path, os.get_exec_path()) or os.path.lexists(link):
        raise BdkError(f"bdk is not on your PATH. Add {_script().parent} to it.")
    return link


def put_cli_on_path() -> Path | None:
    """Make `cli_link`, and return it."""
    link = cli_link()
    if link:
        try:
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(_script())
        except OSError as error:
            raise BdkError(f"Cannot link {link}: {error.strerror}. Add {_script().parent} to your PATH.") from None
    return link


def _script() -> Path:
    return Path(sysconfig.get_path("scripts")) / "bdk"
