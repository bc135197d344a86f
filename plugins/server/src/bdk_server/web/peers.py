"""Tells a request made on this machine from one that only arrives by way of it."""

from collections.abc import Mapping
from typing import Any

from bdk.network import is_loopback_name

_FORWARDING = frozenset(
    b"forwarded via x-real-ip x-client-ip true-client-ip cf-connecting-ip fly-client-ip x-original-forwarded-for "
    b"x-forwarded-for x-forwarded-host x-forwarded-proto x-forwarded-port x-forwarded-server x-forwarded-scheme "
    b"x-forwarded-prefix x-forwarded-ssl x-envoy-external-address".split()
)


def why_not_loopback(scope: Mapping[str, Any]) -> str | None:
    """The reason to doubt that the request began on this machine, if there is one."""
    headers = dict(scope["headers"])
    if not (client := scope.get("client")) or not is_loopback_name(client[0]):
        return "it comes from another machine"
    if not _FORWARDING.isdisjoint(headers):
        return "it came through a proxy"
    # A page can point its own name at 127.0.0.1, but cannot choose the Host header.
    if not is_loopback_name(_host_name(headers.get(b"host", b"").decode("latin-1"))):
        return "its Host is not a loopback name"
    if has_foreign_origin(headers):
        return "it comes from another site's page"
    return None


def has_foreign_origin(headers: Mapping[bytes, bytes], public_url: str | None = None) -> bool:
    if (origin := headers.get(b"origin")) is None:
        return False
    own = [headers.get(b"host"), headers.get(b"x-forwarded-host"), public_url and public_url.split("/")[2].encode()]
    return origin.lower().partition(b"://")[2] not in {name.lower() for name in own if name}


def _host_name(host: str) -> str:
    name, _, port = host.rpartition(":")
    return (name if name and port.isdigit() else host).removeprefix("[").removesuffix("]")
