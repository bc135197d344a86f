"""Stored logins: a secret for each address, in the OS keyring or else in a private file.

A pack that uses this depends on `bdk-core[keyring]`.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from bdk.errors import InvalidError, UnauthenticatedError, UnsupportedError
from bdk.private_files import write_private
from bdk.redaction import redactor
from bdk.settings import config_dir

KEYRING = "the OS keyring"


class Logins(NamedTuple):
    """The file `file_name` in the configuration folder, which holds `{"version": 1, section: {address: entry}}`."""

    file_name: str
    section: str
    secret_field: str
    """Where an entry has its secret, if the keyring does not."""
    service: str
    """The name in the keyring."""
    login_command: str

    @property
    def file(self) -> Path:
        return config_dir() / self.file_name

    def read(self) -> dict[str, Any]:
        """The whole file."""
        try:
            saved = json.loads(self.file.read_bytes())
        except FileNotFoundError:
            return {"version": 1, self.section: {}}
        except (ValueError, RecursionError):
            saved = None
        entries = saved.get(self.section) if isinstance(saved, dict) and saved.get("version") == 1 else None
        if isinstance(entries, dict) and all(map(self._is_entry, entries.values())):
            return dict(saved)
        raise InvalidError(f"{self.file} is damaged, or from a newer bdk. Delete it, and run {self.login_command}.")

    def entries(self) -> dict[str, dict[str, Any]]:
        return dict(self.read()[self.section])

    def find(self, address: str) -> tuple[str, str] | None:
        """The secret, and where it is kept."""
        if (entry := self.entries().get(address)) is None:
            return None
        if self.secret_field in entry:
            redactor.learn(entry[self.secret_field])
            return entry[self.secret_field], str(self.file)
        import keyring

        try:
            secret = keyring.get_password(self._service(), address)
        except Exception as error:  # Each back end fails in its own way.
            remedy = f"Unlock it, or run {self.login_command} again."
            raise UnauthenticatedError(f"Cannot read from {KEYRING} ({type(error).__name__}). {remedy}") from None
        redactor.learn(secret)
        return (secret, KEYRING) if secret else None

    def store(
        self,
        address: str,
        secret: str,
        *,
        details: dict[str, Any] | None = None,
        refusal: str | None = None,
        **beside: Any,
    ) -> str:
        """Returns where the secret was put. `details` go into its entry, and `beside` into the top of the file.

        With a `refusal`, a machine without a keyring gets that error rather than a file with the secret in it.
        """
        import keyring

        saved = self.read() | beside
        entry: dict[str, Any]
        try:
            keyring.set_password(self._service(), address, secret)
            entry, place = {"keyring": True}, KEYRING
        except Exception:
            if refusal:
                raise UnsupportedError(refusal) from None
            entry, place = {self.secret_field: secret}, str(self.file)
        saved[self.section][address] = (details or {}) | entry
        self._write(saved)
        return place

    def forget(self, address: str) -> bool:
        """Returns whether there was such a login."""
        saved = self.read()
        if (entry := saved[self.section].pop(address, None)) is None:
            return False
        if self.secret_field not in entry:
            import keyring.errors

            try:
                with suppress(keyring.errors.PasswordDeleteError):
                    keyring.delete_password(self._service(), address)
            except keyring.errors.KeyringError as error:
                raise UnauthenticatedError(f"Cannot remove the login from {KEYRING} ({error}). Unlock it.") from None
        self._write(saved)
        return True

    def _is_entry(self, entry: object) -> bool:
        return isinstance(entry, dict) and isinstance(entry.get(self.secret_field, ""), str)

    def _service(self) -> str:
        """Two configuration folders are two sets of logins, in the keyring too."""
        return f"{self.service} ({config_dir()})"

    def _write(self, saved: dict[str, Any]) -> None:
        write_private(self.file, json.dumps(saved, indent=2) + "\n")
