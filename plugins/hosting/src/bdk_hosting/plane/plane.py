"""What the control plane's routers share."""

from collections.abc import Mapping
from typing import Any

from bdk.accounts import TEAM_HEADER, Member
from bdk.errors import ForbiddenError, UnauthenticatedError
from bdk_hosting.plane.config import Config
from bdk_hosting.plane.database import Database
from bdk_hosting.plane.identities import Identities
from bdk_hosting.plane.vault import Vault
from bdk_server.web.peers import why_not_loopback


def header(scope: Mapping[str, Any], name: str) -> str:
    wanted = name.lower().encode()
    return next((value.decode("latin-1").strip() for key, value in scope["headers"] if key == wanted), "")


def bearer(scope: Mapping[str, Any]) -> str:
    scheme, _, token = header(scope, "authorization").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


class Plane:
    def __init__(self, config: Config, database: Database) -> None:
        self.config = config
        self.url = config.url
        self.state_dir = config.state_root
        self.database = database
        self.vault = Vault(database)
        self.identities = Identities(database)

    def member(self, scope: Mapping[str, Any]) -> Member:
        if not (key := bearer(scope)):
            raise UnauthenticatedError("This needs an API key. Run bdk login.")
        if not (member := self.identities.member(key)):
            raise UnauthenticatedError("The API key is wrong or revoked.", code="invalid_api_key")
        if header(scope, TEAM_HEADER) not in ("", member.team):
            raise ForbiddenError(f"This key belongs to the team {member.team}, and acts for no other.")
        if self.config.local_only and (doubt := why_not_loopback(scope)):
            raise ForbiddenError(f"Without --public-url, this control plane serves only local users, and {doubt}.")
        return member
