"""Listening sockets, and the rules for ports that are taken."""

import errno
import socket
from pathlib import Path

from bdk.errors import ConflictError, InvalidError

MAX_PORT = 65535
BACKLOG = 2048
_PORTS_TRIED = 100


def listen(host: str, port: int | None, *, default: int = 0) -> socket.socket:
    """Without `port`, take the first free one from `default` on. An explicit port is never swapped for another."""
    if port is None:
        listener = _first_free(host, default)
    elif (listener := _try_listen(host, port)) is None:
        hint = "--port 0"
        if spare := _first_free(host, port + 1):
            with spare:
                hint = f"--port {spare.getsockname()[1]}"
        raise ConflictError(f"Port {port} is already in use on {host}. Try {hint}.", code="port_in_use")
    if listener is None:
        raise ConflictError(f"No port from {default} on is free on {host}. Try --port 0.", code="port_in_use")
    return listener


def listen_unix(path: Path) -> socket.socket:
    """For a child process to inherit. Until it accepts, requests wait in the socket's queue."""
    return socket.create_server(str(path), family=socket.AF_UNIX, backlog=BACKLOG)


def address_url(listener: socket.socket) -> str:
    """The address as it is bound."""
    return _url(*listener.getsockname()[:2])


def local_url(listener: socket.socket) -> str:
    """Where this machine reaches the listener."""
    host, port = listener.getsockname()[:2]
    return _url({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port)


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _first_free(host: str, first: int) -> socket.socket | None:
    ports = range(first, min(first + _PORTS_TRIED, MAX_PORT + 1))
    return next(filter(None, (_try_listen(host, port) for port in ports)), None)


def _try_listen(host: str, port: int) -> socket.socket | None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host.strip("[]"), port), family=family, backlog=BACKLOG)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            return None
        message = f"Cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}. Check --host and --port."
        raise InvalidError(message, code="cannot_listen") from None
