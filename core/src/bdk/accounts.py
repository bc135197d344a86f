"""The team's control plane, for packs that work with it and so must not import the pack that provides it.

account = require_account(self.values)
httpx.get(f"{account.url}/v1/my-pack", headers=account.headers)
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from attrs import field, frozen

from bdk import registry
from bdk.bundled import install_hint
from bdk.errors import UnauthenticatedError, UnsupportedError
from bdk.plugin import AccountSpec
from bdk.redaction import redactor

TEAM_HEADER = "X-Bdk-Team"


@frozen(kw_only=True)
class Account:
    url: str
    """The control plane, which is the only place that the key may go."""
    api_key: str = field(repr=False)
    source: str
    """Where the key was found, such as a variable's name."""
    team: str | None = None
    """The team that the user asked for, if any."""

    def __attrs_post_init__(self) -> None:
        redactor.learn(self.api_key)

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.api_key}"} | ({TEAM_HEADER: self.team} if self.team else {})


@frozen(kw_only=True)
class Member:
    """Whom a key belongs to."""

    team: str
    user: str
    """Unique within the team."""
    key_id: str
    key_name: str


class ControlPlane(Protocol):
    """What a router of the scope `control-plane` is built with."""

    @property
    def url(self) -> str:
        """Where users reach it."""

    @property
    def state_dir(self) -> Path: ...

    def member(self, scope: Mapping[str, Any]) -> Member:
        """Who made the request with this ASGI scope. Raises `UnauthenticatedError` or `ForbiddenError`."""


def provider() -> AccountSpec | None:
    return next(iter(registry.installed().declared(AccountSpec).values()), None)


def find_account(values: Mapping[str, Any] = {}) -> Account | None:
    """The user's credential, if any. `values` are a command's options, of which `api-key` and `team` count."""
    return registry.load(spec.load)(values) if (spec := provider()) else None


def require_account(values: Mapping[str, Any] = {}) -> Account:
    if not provider():
        message = f"This needs a control plane's login. {install_hint('command', 'login')}"
        raise UnsupportedError(message, code="missing_pack")
    if account := find_account(values):
        return account
    raise UnauthenticatedError("You are not signed in. Run bdk login, or set BDK_API_KEY.", code="not_signed_in")
