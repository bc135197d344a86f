"""Keeps bdk's secrets and other sessions from a coding agent, which reads files without asking.

It needs its own login, the network and the user's programs, so everything else stays as it is.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from bdk.errors import UnsupportedError
from bdk.host import Host
from bdk_acp.children import locate
from bdk_runtime.workspace.sandbox import conceal, secret_paths


def sandboxed(command: Sequence[str], host: Host, cwd: Path) -> list[str]:
    program = locate(command[0])
    try:
        return conceal([program, *command[1:]], secret_paths(host), [cwd, Path.home(), Path(sys.prefix)])
    except UnsupportedError as error:
        remedy = "Or let the coding agent read the project's .env and all sessions: model_options={'sandbox': False}."
        raise UnsupportedError(f"{error} {remedy}") from None
