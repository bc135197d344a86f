"""What the control plane's routers share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bdk.accounts import TEAM_HEADER, Member
from bdk.errors import ForbiddenError, UnauthenticatedError
from bdk_hosting.plane.config import Config
from bdk_hosting.plane.database import Database
from bdk_hosting.plane.events import Events
from bdk_hosting.plane.fleet import Fleet, start_slots
from bdk_hosting.plane.identities import Identities
from bdk_hosting.plane.records import Records
from bdk_hosting.plane.supervisor import Services
from bdk_hosting.plane.team_account import TeamAccounts
from bdk_hosting.plane.vault import Vault
from bdk_hosting.running.build import Builder
from bdk_server.web.peers import why_not_loopback


def header(scope: Mapping[str, Any], name: str) -> str:
    wanted = name.lower().encode()
    return next((value.decode("latin-1").strip() for key, value in scope["headers"] if key == wanted), "")


def bearer(scope: Mapping[str, Any]) -> str:
    scheme, _, token = header(scope, "authorization").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


class Plane:
    def __init__(self, config: Config, database: Database, sockets: Path) -> None:
        self.config = config
        self.url = config.url
        self.state_dir = config.state_root
        self.database = database
        self.vault = Vault(database)
        self.identities = Identities(database)
        self.records = Records(database)
        self.accounts = TeamAccounts(self.vault)
        self.events = Events(database)
        self.fleet = Fleet(
            Services(
                config=config,
                database=database,
                records=self.records,
                vault=self.vault,
                accounts=self.accounts,
                builder=Builder(config),
                sockets=sockets,
                starts=start_slots(),
            )
        )

    def member(self, scope: Mapping[str, Any]) -> Member:
        if not (key := bearer(scope)):
            raise UnauthenticatedError("This needs an API key. Run bdk login.")
        if not (member := self.identities.member(key)):
            raise UnauthenticatedError("The API key is wrong or revoked.", code="invalid_api_key")
        self.require_team(member, header(scope, TEAM_HEADER) or member.team)
        if self.config.local_only and (doubt := why_not_loopback(scope)):
            raise ForbiddenError(f"Without --public-url, this control plane serves only local users, and {doubt}.")
        return member

    def require_team(self, member: Member, team: str) -> None:
        if team != member.team:
            raise ForbiddenError(f"This key belongs to the team {member.team}, and acts for no other.")
