"""Keeps strangers from a coding agent, which can act on the server's machine."""

from weakref import WeakSet

from bdk.cli.options import flag_option
from bdk.context import Context
from bdk.errors import ForbiddenError, UsageError
from bdk.host import Host
from bdk.serving import Mount
from bdk.sessions import ANONYMOUS_PRINCIPAL, is_anyone

FLAG = "allow-anonymous-grokbot"
OPTIONS = [flag_option(FLAG, "Let anonymous callers drive an acp/ model. Needs an authenticating proxy.")]
REFUSAL = (
    "Anonymous callers may not drive a coding agent. Use --bearer-token or, behind a proxy that authenticates, "
    f"add --{FLAG}."
)

_open_to_anyone: WeakSet[Host] = WeakSet()
_among_strangers: WeakSet[Host] = WeakSet()
"""Those on a server with anonymous callers, for whom a peer may be asking."""


def settle(mount: Mount) -> None:
    settings = mount.server.settings
    if settings.options.get(FLAG):
        _open_to_anyone.add(mount.host)
    elif settings.anonymous:
        _among_strangers.add(mount.host)
        if (mount.host.project.agent.model or "").startswith("acp/"):
            raise UsageError(REFUSAL)


def check_caller(context: Context) -> None:
    """Subagents, reloads and `BDK_MODEL` can bring a coding agent that the server did not see at its start."""
    who, host = context.principal, context.host
    if (who == ANONYMOUS_PRINCIPAL and host not in _open_to_anyone) or (is_anyone(who) and host in _among_strangers):
        raise ForbiddenError(REFUSAL)
