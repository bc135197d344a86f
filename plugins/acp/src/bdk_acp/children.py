"""Child processes that cannot outlive this one."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from subprocess import PIPE, STDOUT

from bdk.errors import NotFoundError
from bdk.processes import end
from bdk_mcp.guard import guarded

MAX_LINE_BYTES = 64 * 2**20
KEPT_LOG_BYTES = 4000
GUARD_SECONDS = 30
"""Far longer than the guard takes to end what it started."""
_INHERITED = (
    *("HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "LANG", "LC_ALL", "TMPDIR", "TZ"),
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME"),
)


def plain_environment(also: Sequence[str] = ()) -> dict[str, str]:
    """The variables that hold no secret, and those named."""
    return {name: os.environ[name] for name in (*_INHERITED, *also) if name in os.environ}


def locate(program: str) -> str:
    if found := shutil.which(program):
        return str(Path(found).absolute())
    raise NotFoundError(f"The program {program!r} is not installed, or not on PATH.", code="no_program")


class Child:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.process = process
        self._log = b""
        self.draining = asyncio.create_task(self._drain())

    @property
    def log(self) -> str:
        """The end of what it has logged."""
        return self._log.decode(errors="replace").strip()

    async def _drain(self) -> None:
        stream = self.process.stderr or self.process.stdout
        while stream and (chunk := await stream.read(2**16)):
            self._log = (self._log + chunk)[-KEPT_LOG_BYTES:]


@asynccontextmanager
async def spawn(
    command: Sequence[str], cwd: Path, env: Mapping[str, str], *, stdout_is_log: bool = False
) -> AsyncIterator[Child]:
    process = await asyncio.create_subprocess_exec(
        *guarded([locate(command[0]), *command[1:]]),
        cwd=cwd,
        env=env,
        stdin=PIPE,
        stdout=PIPE,
        stderr=STDOUT if stdout_is_log else PIPE,
        start_new_session=True,
        limit=MAX_LINE_BYTES,
    )
    child = Child(process)
    try:
        yield child
    finally:
        await end(process, grace=GUARD_SECONDS)
        child.draining.cancel()
