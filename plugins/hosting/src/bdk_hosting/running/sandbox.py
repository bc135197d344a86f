"""The one way in which anything of a deployment's is run: its fetch, its build and its server.

To run releases elsewhere, such as in containers, replace this module.
"""

import asyncio
import contextlib
import os
import signal
import site
import socket
import sys
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from attrs import Factory, frozen

from bdk.errors import BdkError, UnsupportedError
from bdk.processes import signal_group
from bdk.text import shorten
from bdk_hosting.plane.config import Config
from bdk_hosting.running.egress import Egress
from bdk_hosting.running.enter import ENV_PREFIX
from bdk_hosting.running.limits import CHECK_SECONDS, Limits
from bdk_hosting.running.policy import Policy
from bdk_runtime.workspace.sandbox import Confinement, confine

PYTHON = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
SITES = [Path(each) for each in sys.path if each in {*site.getsitepackages(), site.getusersitepackages()}]
"""The control plane's libraries, which releases borrow."""

_ENTER = Path(__file__).resolve().with_name("enter.py")
_HOSTS = Path("/etc/hosts")  # Without it, localhost has no address.
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_MAX_LINE_BYTES = 2**17
_TAIL_LINES = 30


@frozen(kw_only=True)
class Job:
    """The control plane must never follow a path inside a folder that a job could write to."""

    command: Sequence[str | Path]
    cwd: Path
    env: Mapping[str, str] = Factory(dict)
    writable: Sequence[Path] = ()
    read_only: Sequence[Path] = ()
    policy: Policy = Policy()
    inherit: Sequence[int] = ()
    output: Callable[[str], object] = lambda _: None
    """Gets each line that the job prints."""
    report: Callable[[str], None] = lambda _: None
    """Gets a sentence for each refused connection."""
    redacted: Callable[[str], str] = str
    """Takes secrets out of what a failure quotes, before a cut can leave half of one."""


class Process:
    def __init__(
        self, process: asyncio.subprocess.Process, channel: socket.socket, job: Job, limits: Limits | None
    ) -> None:
        self._process = process
        self._channel = channel
        self._limits = limits
        self.excess: str | None = None
        """Why it was killed, if for a limit."""
        self._egress = Egress(job.policy, job.report)
        self.tail: deque[str] = deque(maxlen=_TAIL_LINES)
        self.ended = asyncio.create_task(self._watch(job))
        """Gives the exit status. Shield it when awaiting."""

    async def stop(self, grace: float = 0) -> None:
        """Returns once the process and all that it started are gone."""
        try:
            if grace:
                with contextlib.suppress(OSError):
                    self._channel.send(b".")
                await asyncio.wait([self.ended], timeout=grace)
        finally:
            if not self.ended.done():
                self._kill()
                await asyncio.shield(self.ended)

    async def _watch(self, job: Job) -> int:
        reading = asyncio.create_task(self._read(job.output))
        serving = asyncio.create_task(self._attend())
        try:
            status = await self._process.wait()
        finally:
            self._kill()
            serving.cancel()
            await asyncio.wait([serving])
            self._channel.close()
            self._egress.close()
        await asyncio.wait([reading], timeout=2)
        reading.cancel()
        return status

    async def _attend(self) -> None:
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._channel.fileno(), readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(self._channel.fileno())
        # The only message that is ever read, and it is sent before any of the deployment's code runs.
        if not (descriptors := socket.recv_fds(self._channel, 1, 64)[1]):
            return
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        root, *listening = descriptors
        try:
            proxy, *forwarded = (socket.socket(fileno=descriptor) for descriptor in listening)
            await self._egress.serve(proxy, forwarded)
            if self._limits:
                await self._enforce(self._limits, Path(f"/proc/self/fd/{root}"))
        finally:
            os.close(root)

    async def _enforce(self, limits: Limits, root: Path) -> None:
        while not self.excess:
            await asyncio.sleep(CHECK_SECONDS)
            with contextlib.suppress(OSError):
                self.excess = await asyncio.to_thread(limits.excess, root)
        self._kill()

    async def _read(self, output: Callable[[str], object]) -> None:
        assert self._process.stdout
        while True:
            try:
                if not (line := await self._process.stdout.readline()):
                    return
            except ValueError:
                line = b"(A line that was too long is left out.)"
            if text := line.decode(errors="replace").rstrip():
                self.tail.append(text)
                output(text)
            await asyncio.sleep(0)  # A job that prints without pause must not hold up the others.

    def _kill(self) -> None:
        signal_group(self._process.pid, signal.SIGKILL)


async def start(job: Job, config: Config) -> Process:
    ours, theirs = socket.socketpair()
    ports = " ".join(map(str, job.policy.loopback)) if config.sandbox else ""
    limits = config.limits if config.sandbox else None
    processes = limits.processes if limits else ""
    command = list(map(str, (PYTHON, "-I", "-S", _ENTER, theirs.fileno(), ports, processes, *job.command)))
    certificates = {name: Path(os.environ[name]).resolve() for name in _CERTIFICATES if os.environ.get(name)}
    basics = {"PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8", "PYTHONUNBUFFERED": "1", "USER": "agent"}
    env = {**basics, **{name: str(path) for name, path in certificates.items()}, **job.env}
    with theirs:
        if config.sandbox:
            command = confine(command, _confinement(job, config, list(certificates.values())))
        process = await asyncio.create_subprocess_exec(
            *command,
            cwd="/" if config.sandbox else job.cwd,
            env={"LANG": "C.UTF-8"} | {ENV_PREFIX + name: value for name, value in env.items()},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            pass_fds=(theirs.fileno(), *job.inherit),
            start_new_session=True,
            limit=_MAX_LINE_BYTES,
        )
    return Process(process, ours, job, limits)


async def run(job: Job, config: Config, *, what: str, seconds: float) -> list[str]:
    """The last lines of a job that succeeds. `what` names it in a failure."""
    process = await start(job, config)
    try:
        if not (await asyncio.wait([process.ended], timeout=seconds))[0]:
            raise BdkError(f"{what} took longer than {seconds:g} s.")
    finally:
        await process.stop()
    if status := process.ended.result():
        said = shorten(job.redacted(" ".join(process.tail))[-1200:], 1200)
        raise BdkError(f"{what} failed: {process.excess or said or f'exit status {status}'}")
    return list(process.tail)


async def require_sandbox(config: Config) -> None:
    try:
        if sys.platform != "linux":
            raise BdkError("It needs Linux.")
        await run(Job(command=["true"], cwd=Path("/")), config, what="Starting one", seconds=60)
    except BdkError as error:
        remedy = "To run deployments unconfined, with all of this user's access, pass --no-sandbox."
        raise UnsupportedError(f"There is no sandbox for deployments. {error} {remedy}", code="no_sandbox") from None


def _confinement(job: Job, config: Config, certificates: list[Path]) -> Confinement:
    python = [PYTHON, *(Path(sys.base_prefix).resolve() / name for name in ("lib", "lib64", "include"))]
    shown = [*python, _ENTER, _HOSTS, *SITES, *certificates, *job.read_only]
    return Confinement(
        cwd=job.cwd,
        writable={path: path for path in job.writable},
        read_only=[path for path in shown if path.exists()],
        hidden=[config.state_root],
    )
