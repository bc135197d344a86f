"""What the operator chose."""

from collections.abc import Mapping
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path

from attrs import Factory, frozen

from bdk_hosting.plane.records import Deployment
from bdk_hosting.running.limits import Limits

ALIAS_PREFIX = "/a/"


@frozen(kw_only=True)
class Config:
    state_root: Path
    url: str
    """Where users reach the control plane."""
    local_url: str
    local_only: bool
    """Whether every user is on this machine, and so can reach its loopback addresses anyway."""
    sandbox: bool = True
    limits: Limits = Limits()
    """For each sandbox."""
    private_networks: tuple[IPv4Network | IPv6Network, ...] = ()
    shared_env: Mapping[str, str] = Factory(dict)

    def alias_url(self, deployment: Deployment) -> str:
        return f"{self.url}{ALIAS_PREFIX}{deployment.team}/{deployment.slug}"
