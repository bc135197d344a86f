"""The built-in `shell` tool."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from bdk.context import Context
from bdk.errors import ToolError
from bdk.processes import signal_group
from bdk.tools import tool
from bdk_runtime.workspace.access import MAX_OUTPUT_CHARS
from bdk_runtime.workspace.checks import EXPOSED, exposed_hosts
from bdk_runtime.workspace.confined import MOUNT_POINT
from bdk_runtime.workspace.folders import remove_tree
from bdk_runtime.workspace.sandbox import Confinement, confine, not_started, secret_paths
from bdk_runtime.workspace.slot import sandbox_of

MAX_COMMAND_BYTES = 100_000
"""Linux takes no argument over 128 KiB."""
MAX_PRINTED_BYTES = 16 * 2**20
MAX_FILE_BYTES = 2**30

_HEAD = MAX_OUTPUT_CHARS // 3
_TAIL = MAX_OUTPUT_CHARS - _HEAD
_PATH = "/opt/homebrew/bin:" * (sys.platform == "darwin") + "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
# The first byte of output says that the sandbox started. bash counts `ulimit -f` in KiB.
_STARTED = b"+"
_LAUNCH = f'printf +; ulimit -c 0; ulimit -f {MAX_FILE_BYTES // 1024} 2>/dev/null; exec bash -c "$0"'


@tool(timeout=None)
async def shell(command: str, ctx: Context) -> str:
    """Run a bash command in a sandbox, starting in the workspace. Only the workspace's files outlast the command."""
    if "\0" in command or len(command.encode()) > MAX_COMMAND_BYTES:
        raise ToolError(f"A command has at most {MAX_COMMAND_BYTES:,} bytes and no null. Write a script and run that.")
    project, settings = ctx.host.project, sandbox_of(ctx.host.project)
    if settings.network and ctx.host in exposed_hosts:
        raise ToolError(EXPOSED)
    workspace = (await asyncio.to_thread(lambda: ctx.workspace)).resolve()
    private = [*secret_paths(ctx.host), project.root, Path.home(), os.environ.get("XDG_CONFIG_HOME")]
    async with _scratch_folder() as scratch:
        seen, seen_scratch = (workspace, scratch) if sys.platform == "darwin" else (Path(MOUNT_POINT), Path("/tmp"))
        confinement = Confinement(
            cwd=seen,
            writable={workspace: seen, scratch: seen_scratch},
            read_only=[Path(path) for path in settings.read_only],
            hidden=[Path(path).resolve() for path in private if path],
            network=settings.network,
        )
        env = {
            "PATH": _PATH,
            "HOME": str(seen_scratch),
            "TMPDIR": str(seen_scratch),
            "USER": "sandbox",
            "LANG": "C.UTF-8",
            "TERM": "dumb",
        }
        arguments = confine(["/bin/bash", "-c", _LAUNCH, command], confinement)
        return await _run(arguments, workspace, env | dict(settings.env), settings.timeout)


@asynccontextmanager
async def _scratch_folder() -> AsyncIterator[Path]:
    import tempfile

    # Inside a private folder whose permissions the command cannot change.
    private = Path(tempfile.mkdtemp(prefix="bdk-shell-")).resolve()
    try:
        (private / "tmp").mkdir()
        yield private / "tmp"
    finally:
        await asyncio.to_thread(remove_tree, private)


class _Output(asyncio.SubprocessProtocol):
    """Keeps the start and the end of what a command prints."""

    def __init__(self) -> None:
        self.size = 0
        self.kept = bytearray()
        self.over = asyncio.Event()
        """The command has exited, or printed too much."""
        self.closed = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.size += len(data)
        self.kept += data
        del self.kept[_HEAD:-_TAIL]
        if self.size > MAX_PRINTED_BYTES:
            self.over.set()

    def process_exited(self) -> None:
        self.over.set()

    def connection_lost(self, error: Exception | None) -> None:
        self.closed.set()

    def text(self) -> str:
        gap = self.size - len(self.kept)
        note = f"\n[{gap:,} bytes left out. To see them, send the output to a file.]\n" if gap else ""
        whole = self.kept[:_HEAD] + note.encode() + self.kept[_HEAD:]
        return whole.removeprefix(_STARTED).decode(errors="replace").replace("\0", "\ufffd")


async def _run(arguments: list[str], cwd: Path, env: dict[str, str], timeout: float) -> str:
    process, output = await asyncio.get_running_loop().subprocess_exec(
        _Output,
        *arguments,
        stdin=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.STDOUT,
        cwd=cwd,
        env=env,
        start_new_session=True,
    )
    try:
        finished = await _wait(output.over, timeout)
    finally:
        signal_group(process.get_pid(), signal.SIGKILL)
        try:
            await _wait(output.closed, 5)
        finally:
            process.close()
    text = output.text()
    if not finished:
        raise ToolError(_with_note(text, f"Killed after the limit of {timeout:g} seconds."))
    if output.size > MAX_PRINTED_BYTES:
        raise ToolError(_with_note(text, f"Killed for printing more than {MAX_PRINTED_BYTES // 2**20} MiB."))
    if not output.kept.startswith(_STARTED) and process.get_returncode():
        raise not_started(text)
    if code := process.get_returncode():
        return _with_note(text, f"Exit code {code}.")
    return text or "[No output.]"


async def _wait(event: asyncio.Event, timeout: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            await event.wait()
    return event.is_set()


def _with_note(text: str, note: str) -> str:
    return f"{text.rstrip()}\n[{note}]".lstrip("\n")
