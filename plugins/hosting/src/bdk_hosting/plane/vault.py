"""Encrypted values: deployments' secrets, and teams' credentials."""

import json
from typing import Any

from cryptography.fernet import Fernet, InvalidToken

from bdk.clock import timestamp
from bdk.errors import BdkError, InvalidError
from bdk.private_files import write_private
from bdk_hosting.plane.database import Database
from bdk_hosting.settings import MASTER_KEY

KEY_FILE = "secret.key"


class Vault:
    """JSON values by owner and name."""

    def __init__(self, database: Database) -> None:
        self._database = database
        file = database.folder / KEY_FILE
        with database.transaction():  # Which also keeps two processes from each making a key.
            sample = database.row("SELECT sealed FROM vault LIMIT 1")
            if not (MASTER_KEY.get() or file.exists() or sample):
                write_private(file, Fernet.generate_key())
        source = MASTER_KEY.source() or file
        try:
            self._cipher = Fernet(MASTER_KEY.get() or file.read_bytes().strip())
            if sample:
                self._cipher.decrypt(sample["sealed"])
        except (FileNotFoundError, InvalidToken):
            raise InvalidError(f"{source} is not the key that the secrets were encrypted with. Restore it.") from None
        except ValueError:
            raise InvalidError(f"{source} must hold 32 bytes in base64, as from: openssl rand -base64 32") from None

    def put(self, owner: str, name: str, value: object) -> None:
        sealed = self._cipher.encrypt(json.dumps(value).encode())
        self._database.rows("INSERT OR REPLACE INTO vault VALUES (?, ?, ?, ?)", owner, name, timestamp(), sealed)

    def get(self, owner: str, name: str) -> Any:
        row = self._database.row("SELECT sealed FROM vault WHERE owner = ? AND name = ?", owner, name)
        return row and self._open(row["sealed"])

    def values(self, owner: str) -> dict[str, Any]:
        rows = self._database.rows("SELECT name, sealed FROM vault WHERE owner = ? ORDER BY name", owner)
        return {name: self._open(sealed) for name, sealed in rows}

    def created(self, owner: str) -> dict[str, str]:
        """When each value was set."""
        rows = self._database.rows("SELECT name, created_at FROM vault WHERE owner = ? ORDER BY name", owner)
        return {row["name"]: row["created_at"] for row in rows}

    def remove(self, owner: str, name: str | None = None) -> bool:
        """Without `name`, all that the owner has."""
        query = "DELETE FROM vault WHERE owner = ? AND name = coalesce(?, name) RETURNING name"
        return bool(self._database.rows(query, owner, name))

    def _open(self, sealed: bytes) -> Any:
        try:
            return json.loads(self._cipher.decrypt(sealed))
        except InvalidToken:
            message = "A stored secret is damaged. Set it again, or restore the control plane from a backup."
            raise BdkError(message, code="damaged_state") from None
