"""The user's registry of running servers: where it is, and what a server writes there."""

import os
import sys
import tempfile
from pathlib import Path

import msgspec

from bdk.errors import ForbiddenError

SCHEMA_VERSION = 1
PROTOCOL_VERSION = 1
CONSOLE, MCP = "consoleCommands", "mcp"
WORKSPACE_MARKS = (".git", "*.sln", "*.slnx")
_DARWIN_USER_TEMP_DIR = 65537


class Feature(msgspec.Struct, rename="camel", frozen=True):
    endpoint: str
    nonce: str
    protocol_version: int


class Descriptor(msgspec.Struct, rename="camel", frozen=True, kw_only=True):
    schema_version: int
    runtime_id: str
    application_name: str
    environment_name: str
    workspace_path: str
    content_root_path: str
    project_path: str | None = None
    process_id: int
    process_start: str
    started_at: str
    url: str
    agents: list[str]
    assembly: dict[str, str]
    features: dict[str, Feature]


def folder(name: str, *, create: bool = False) -> Path:
    """A folder of the registry. One that another user could write to is refused, as it says whom to signal."""
    root = _root()
    path = root / "hosts" / name
    for each in (root, path.parent, path):
        if create:
            each.mkdir(mode=0o700, parents=True, exist_ok=True)
        if sys.platform != "win32" and os.path.lexists(each):
            status = each.lstat()
            if status.st_uid != os.getuid() or status.st_mode & 0o002:
                remedy = "Remove it, or set XDG_RUNTIME_DIR to a private folder."
                raise ForbiddenError(f"Other users can change {each}. {remedy}", code="unsafe_registry")
    return path


def _root() -> Path:
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA") or tempfile.gettempdir(), "bdk")
    # MCP clients start `bdk mcp` without these variables, so their usual values are the defaults.
    for runtime in (os.environ.get("XDG_RUNTIME_DIR"), f"/run/user/{os.getuid()}"):
        if runtime and Path(runtime).is_absolute() and _is_own(Path(runtime)):
            return Path(runtime, "bdk")
    temporary = Path(tempfile.gettempdir())
    if sys.platform == "darwin" and not os.environ.get("TMPDIR"):
        temporary = Path(os.confstr(_DARWIN_USER_TEMP_DIR) or temporary)
    is_private = _is_own(temporary) and not temporary.stat().st_mode & 0o002
    return temporary / ("bdk" if is_private else f"bdk-{os.getuid()}")


def _is_own(path: Path) -> bool:
    return os.access(path, os.W_OK) and path.stat().st_uid == os.getuid()


def repository_of(start: Path) -> Path | None:
    marked = (each for each in (start, *start.parents) if any(any(each.glob(mark)) for mark in WORKSPACE_MARKS))
    return next(marked, None)


def process_start(pid: int) -> str | None:
    """What tells a live process from any other that has had its id, or `None` if there is none."""
    if sys.platform == "linux":
        # Ticks since boot. psutil's figure is a time of day, which moves when the clock is set.
        try:
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
            boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        except OSError:
            return None
        return None if fields[0] == "Z" else f"{boot}/{fields[19]}"
    import psutil

    try:
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else repr(process.create_time())
    except (psutil.Error, ValueError, OverflowError):
        return None


def remove_socket(endpoint: str) -> None:
    path = Path(endpoint)
    if path.is_socket():
        path.unlink(missing_ok=True)
        if path.parent.name.startswith("bdk-socket-"):
            path.parent.rmdir()
