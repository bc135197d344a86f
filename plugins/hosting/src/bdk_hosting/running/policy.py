"""Where a sandbox may connect."""

import asyncio
import socket
from ipaddress import IPv4Network, IPv6Network, ip_address
from urllib.parse import urlsplit

from attrs import frozen

from bdk.errors import ForbiddenError
from bdk.network import is_loopback_name

Endpoint = tuple[str, int]
_MAX_FORWARDED_PORTS = 32


def endpoint_of(url: str) -> Endpoint | None:
    """For a URL, or for a host with or without a port, which is taken to be HTTPS."""
    try:
        parts = urlsplit(url if "://" in url else f"https://{url}")
        port = parts.port or (80 if parts.scheme == "http" else 443)
    except ValueError:
        return None
    return (parts.hostname.removesuffix("."), port) if parts.hostname else None


def endpoints_of(*urls: str) -> frozenset[Endpoint]:
    return frozenset(filter(None, map(endpoint_of, urls)))


@frozen(kw_only=True)
class Policy:
    domains: tuple[str, ...] = ()
    """On any port. `*.example.com` leaves out `example.com`."""
    endpoints: frozenset[Endpoint] = frozenset()
    trusted: frozenset[Endpoint] = frozenset()
    """Chosen by the operator, so they may be private addresses."""
    private_networks: tuple[IPv4Network | IPv6Network, ...] = ()

    def lists(self, host: str, port: int) -> bool:
        return (host, port) in self.endpoints | self.trusted or any(
            host.endswith(domain[1:]) if domain.startswith("*.") else host == domain for domain in self.domains
        )

    @property
    def loopback(self) -> dict[int, str]:
        """Listed loopback hosts by port. Clients use no proxy for those, so the sandbox gets the same ports."""
        listed = [(port, host) for host, port in sorted(self.endpoints | self.trusted) if is_loopback_name(host)]
        return dict(listed[:_MAX_FORWARDED_PORTS])

    async def addresses(self, host: str, port: int) -> list[str]:
        """Connect to these and not to the name, which could resolve differently a second time."""
        if not self.lists(host, port):
            raise ForbiddenError(f"{host}:{port} is not on the egress list. Deploy with --allow-domain.")
        name = "localhost" if host.endswith(".localhost") else host  # As RFC 6761 has it.
        found = await asyncio.get_running_loop().getaddrinfo(name, port, type=socket.SOCK_STREAM)
        addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
        if (host, port) in self.trusted:
            return addresses
        if allowed := [address for address in addresses if self.admits(address)]:
            return allowed
        raise ForbiddenError(f"{host}:{port} has a private address. The operator can open it with --allow-private.")

    def admits(self, text: str) -> bool:
        address = ip_address(text)
        address = getattr(address, "ipv4_mapped", None) or address
        is_public = address.is_global and not (address.is_multicast or address.is_reserved)
        return is_public or any(address in network for network in self.private_networks)
