"""Keeps bdk's secrets and other sessions from a coding agent, which reads files without asking.

It needs its own login, the network and the user's programs, so everything else stays as it is.
"""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from bdk.errors import UnsupportedError
from bdk.host import Host
from bdk.settings import config_dir
from bdk_acp.children import locate

_SEATBELT = {False: "deny", True: "allow"}


def sandboxed(command: Sequence[str], host: Host, cwd: Path) -> list[str]:
    name = "sandbox-exec" if sys.platform == "darwin" else "bwrap"
    if (program := shutil.which(name)) is None:
        raise UnsupportedError(
            f"A coding agent runs in a sandbox, and {name} is missing. Install bubblewrap, or let it read the "
            "project's .env and all sessions with model_options={'sandbox': False}."
        )
    secrets = (host.project.root / ".env", host.project.root / ".env.local", host.state_dir, config_dir())
    hidden = [path.resolve() for path in secrets if path.exists()]
    needed = [path.resolve() for path in (cwd, Path.home(), Path(sys.prefix))]
    shown = [path for path in needed if any(each in path.parents for each in hidden)]
    rules = sorted([*((path, False) for path in hidden), *((path, True) for path in shown)])  # Outer paths first.
    options = _bubblewrap(rules) if name == "bwrap" else _seatbelt(rules)
    return [program, *options, "--", locate(command[0]), *command[1:]]


def _bubblewrap(rules: list[tuple[Path, bool]]) -> list[str]:
    # From a user namespace of its own, it cannot read other processes' environments or files through /proc.
    options = ["--unshare-user", "--cap-drop", "ALL", "--dev-bind", "/", "/"]
    for path, is_shown in rules:
        cover = ["--tmpfs"] if path.is_dir() else ["--ro-bind", "/dev/null"]
        options += [*(["--bind", str(path)] if is_shown else cover), str(path)]
    return options


def _seatbelt(rules: list[tuple[Path, bool]]) -> list[str]:
    options, profile = [], ["(version 1)", "(allow default)"]
    for number, (path, is_shown) in enumerate(rules):
        options += ["-D", f"P{number}={path}"]
        profile.append(f'({_SEATBELT[is_shown]} file-read-data file-write* (subpath (param "P{number}")))')
    return [*options, "-p", "\n".join(profile)]
