"""Whether the shell tool can run here, and safely."""

from collections.abc import Iterator
from pathlib import Path
from weakref import WeakSet

from bdk.errors import UnsupportedError, UsageError
from bdk.host import Host
from bdk.info import Diagnostic
from bdk.project import Project
from bdk.serving import Mount
from bdk_runtime.workspace.sandbox import Confinement, confine, not_started
from bdk_runtime.workspace.slot import sandbox_of

EXPOSED = (
    "The shell has network=True, so its commands could call this server as its operator, read every session and "
    "approve their own calls. Start the server with --bearer-token."
)
PROBE_SECONDS = 20

exposed_hosts: WeakSet[Host] = WeakSet()
"""A reload can turn the network on in a server that has already started."""


def check_sandbox(project: Project) -> Iterator[Diagnostic]:
    if _has_shell(project):
        try:
            _probe()
        except UnsupportedError as error:  # A warning, as the agent may be meant for another machine.
            yield Diagnostic("warning", "The shell tool would refuse to run here.", error.message)


def guard_server(mount: Mount) -> None:
    project = mount.host.project
    if mount.server.settings.local_operator and sandbox_of(project).network and _has_shell(project):
        exposed_hosts.add(mount.host)
        raise UsageError(EXPOSED)


def _has_shell(project: Project) -> bool:
    return any("shell" in each.agent.tools for each in project.family())


def _probe() -> None:
    import subprocess

    command = confine(["/bin/bash", "-c", ":"], Confinement(cwd=Path("/")))
    done = subprocess.run(
        command, capture_output=True, errors="replace", env={}, start_new_session=True, timeout=PROBE_SECONDS
    )
    if done.returncode:
        raise not_started(done.stderr)
