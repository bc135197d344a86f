"""The factories of this pack's services. Every server imports this, so the rest loads only when it is asked for."""

import logging
from typing import Any

from bdk.accounts import Account, require_account
from bdk.errors import BdkError, UsageError
from bdk.serving import Mount, Server, Service
from bdk_hosting import rules
from bdk_hosting.agent.options import ANONYMOUS_GITHUB
from bdk_hosting.settings import DEPLOYMENT
from bdk_hosting.shapes import FORGES

log = logging.getLogger("bdk.hosting")

server_options: dict[str, Any] = {}
"""`--api-key` and `--team`, for account connections, which are opened far from the server."""


def check_options(server: Server) -> None:
    options = server.settings.options
    server_options.update({name: options.get(name) for name in ("api-key", "team")})
    if options.get("cursor-events"):
        _account(server)
        if len(server.mounts) == len(server.agents) and not any(map(_forges, server.mounts)):
            log.warning("--cursor-events has no effect: no agent has a GitHub, GitLab or Bitbucket channel.")
    elif options.get("repo"):
        raise UsageError("--repo needs --cursor-events.")
    if options.get(ANONYMOUS_GITHUB) and not (server.settings.anonymous and options.get("cursor-events")):
        log.warning("--%s has no effect without --allow-anonymous and --cursor-events.", ANONYMOUS_GITHUB)


def relay(mount: Mount) -> Service | None:
    if not (_uses_account(mount) and _forges(mount)):
        return None
    from bdk_hosting.agent.relay import Relay

    return Relay(mount, _account(mount.server))


def github(mount: Mount) -> Service | None:
    if not (_uses_account(mount) and "github" in _forges(mount)):
        return None
    from bdk_hosting.agent.github import GitHubCredential

    return GitHubCredential(mount.server.settings, _account(mount.server))


def _uses_account(mount: Mount) -> bool:
    return bool(mount.server.settings.options.get("cursor-events") or DEPLOYMENT.get())


def _forges(mount: Mount) -> set[str]:
    return {channel.kind for channel in mount.host.project.values("channels").values()} & set(FORGES)


def _account(server: Server) -> Account:
    options = server.settings.options
    try:
        if not (rules.repos(options.get("repo") or ()) or DEPLOYMENT.get()):
            raise UsageError("--cursor-events needs at least one --repo owner/name.")
        return require_account(options)
    except BdkError as error:
        raise UsageError(error.message, code=error.code) from None  # The one kind that stops a server.
