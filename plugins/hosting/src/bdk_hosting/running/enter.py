"""The first program in a sandbox: `python -I -S enter.py CHANNEL_FD PORTS MAX_PROCESSES COMMAND...`.

The sandbox has a loopback interface and no other. This listens on it, hands the listeners to the control plane, which
is then the only way out, and becomes COMMAND. It also hands over its root folder, through which it is measured.
"""

import os
import re
import resource
import signal
import socket
import sys
from contextlib import suppress

ENV_PREFIX = "BDK_JOB_"
"""The command's variables come under this, so that none can act on the programs that set the sandbox up."""


def main(channel_fd: str, ports: str, max_processes: str, *command: str) -> None:
    if max_processes:
        _limit(int(max_processes))
    channel = socket.socket(fileno=int(channel_fd))
    channel.set_inheritable(False)
    forwarded = []
    for port in ports.split():
        with suppress(PermissionError):
            forwarded.append(socket.create_server(("127.0.0.1", int(port)), backlog=1024))
    proxy = socket.create_server(("127.0.0.1", 0), backlog=1024)
    proxy_url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
    root = os.open("/", os.O_RDONLY)
    socket.send_fds(channel, [b"."], [root, *(listener.fileno() for listener in (proxy, *forwarded))])
    os.close(root)
    for listener in (proxy, *forwarded):
        listener.close()
    _start_watcher(channel)
    routes = {"http_proxy": proxy_url, "https_proxy": proxy_url, "no_proxy": "127.0.0.1"}
    routes |= {name.upper(): value for name, value in routes.items()}
    env = {name.removeprefix(ENV_PREFIX): value for name, value in os.environ.items() if name.startswith(ENV_PREFIX)}
    try:
        os.execvpe(command[0], command, env | routes)
    except OSError as error:
        sys.exit(f"Cannot run {command[0]}: {error.strerror}.")


def _limit(processes: int) -> None:
    with open("/proc/self/oom_score_adj", "w") as score:  # noqa: PTH123 - pathlib would slow every start
        score.write("1000")  # When memory runs out, the kernel kills the largest deployment and not the control plane.
    # Before 5.14 the kernel counts all of the user's processes, not those of the sandbox's user namespace.
    if [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]] >= [5, 14]:
        with suppress(ValueError):  # The service's own limit is lower.
            resource.setrlimit(resource.RLIMIT_NPROC, (processes, processes))


def _start_watcher(channel: socket.socket) -> None:
    """bubblewrap passes on no signals. A byte on the channel asks the command to stop, and its end kills it."""
    command = os.getpid()
    if os.fork():
        return
    os.closerange(0, channel.fileno())
    os.closerange(channel.fileno() + 1, 4096)
    with suppress(OSError):
        while channel.recv(1):
            os.kill(command, signal.SIGTERM)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(*sys.argv[1:])
