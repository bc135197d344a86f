"""API keys and invitations. Both are long and random, so a plain hash protects them."""

import hashlib
import re
import secrets
import time

from attrs import frozen

from bdk.accounts import Member
from bdk.clock import new_id, timestamp
from bdk.errors import NotFoundError
from bdk_hosting.plane.database import Database

TOKEN_PREFIX = "bdk_"
TOKEN = re.compile(rf"{TOKEN_PREFIX}[a-z]+_[\w-]{{43}}")
"""What `new_token` makes. A log hides them by shape, since every start of an agent has new ones."""
_COLUMNS = "id, team, user, name, created_at, revoked_at"


def new_token(kind: str) -> str:
    return f"{TOKEN_PREFIX}{kind}_{secrets.token_urlsafe(32)}"


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


@frozen
class Key:
    id: str
    team: str
    user: str
    name: str
    created_at: str
    revoked_at: str | None = None


class Identities:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create_key(self, team: str, user: str | None, name: str) -> tuple[str, Key]:
        secret, key_id = new_token("key"), new_id("key")
        key = Key(key_id, team, user or f"service:{key_id}", name, timestamp())
        query = "INSERT INTO keys VALUES (?, ?, ?, ?, ?, ?, NULL)"
        self._database.rows(query, key.id, team, key.user, name, digest(secret), key.created_at)
        return secret, key

    def keys(self, team: str | None) -> list[Key]:
        query = f"SELECT {_COLUMNS} FROM keys WHERE team = coalesce(?, team) ORDER BY id DESC"
        return [Key(*row) for row in self._database.rows(query, team)]

    def key(self, key_id: str) -> Key:
        if row := self._database.row(f"SELECT {_COLUMNS} FROM keys WHERE id = ?", key_id):
            return Key(*row)
        # Not echoed: it may be the key itself.
        raise NotFoundError("No key has that id. bdk hosting keys list shows them.", code="unknown_key")

    def revoke(self, key_id: str) -> Key:
        self._database.rows("UPDATE keys SET revoked_at = coalesce(revoked_at, ?) WHERE id = ?", timestamp(), key_id)
        return self.key(key_id)

    def member(self, secret: str) -> Member | None:
        row = self._database.row("SELECT * FROM keys WHERE digest = ? AND revoked_at IS NULL", digest(secret))
        return Member(team=row["team"], user=row["user"], key_id=row["id"], key_name=row["name"]) if row else None

    def invite(self, team: str, user: str, seconds: float) -> str:
        invitation = new_token("invite")
        query = "INSERT INTO invitations VALUES (?, ?, ?, ?)"
        self._database.rows(query, digest(invitation), team, user, time.time() + seconds)
        return invitation

    def redeem(self, invitation: str) -> tuple[str, str] | None:
        """The team and the user, the first time only."""
        row = self._database.row("DELETE FROM invitations WHERE digest = ? RETURNING *", digest(invitation))
        return (row["team"], row["user"]) if row and row["expires"] > time.time() else None
