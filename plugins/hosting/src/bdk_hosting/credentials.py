"""Which control plane to use, and where its key comes from."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from bdk.accounts import Account
from bdk.errors import InvalidError, UnauthenticatedError, UsageError
from bdk.private_files import write_private
from bdk.settings import config_dir
from bdk_hosting import rules
from bdk_hosting.settings import API_KEY, API_KEY_FILE, BASE_URL, SERVICE_KEY

DEFAULT_URL = f"http://127.0.0.1:{rules.DEFAULT_PORT}"
KEYRING = "the OS keyring"


def credentials_file() -> Path:
    return config_dir() / "credentials.json"


def base_url(text: str, what: str) -> str:
    return rules.web_url(text, what).rstrip("/")


def chosen_url() -> str | None:
    """The environment's control plane, or else that of the last login."""
    if variable := BASE_URL.source():
        return base_url(os.environ[variable], variable)
    return _read().get("current")


def find_account(values: Mapping[str, Any]) -> Account | None:
    url = chosen_url() or DEFAULT_URL
    if (given := values.get("api-key")) is not None:
        if not given.strip():
            raise UsageError("--api-key is empty. Check the variable that was to fill it.")
        found: tuple[str, str] | None = given.strip(), "--api-key"
    else:
        found = from_environment(url) or _stored(url)
    if (team := values.get("team")) is not None:
        rules.slug(team, "team")
    return Account(url=url, api_key=found[0], source=found[1], team=team) if found else None


def from_environment(url: str) -> tuple[str, str] | None:
    """The key, and the variable that gave it. One that was set for Cursor goes only to Cursor's variable's URL."""
    cursor_url = os.environ.get(BASE_URL.aliases[0], "").strip().rstrip("/")
    for setting in (API_KEY, API_KEY_FILE, SERVICE_KEY):
        for name in (setting.name, *(setting.aliases if cursor_url.lower() == url.lower() else ())):
            if value := os.environ.get(name, "").strip():
                return (_read_key(Path(value).expanduser(), name) if setting is API_KEY_FILE else value), name
    return None


def store(url: str, key: str) -> str:
    """Returns where the key was put."""
    import keyring

    saved = _read()
    try:
        keyring.set_password(_service(), url, key)
        entry, place = {"keyring": True}, KEYRING
    except Exception:  # Each back end fails in its own way when there is no desktop session.
        entry, place = {"apiKey": key}, str(credentials_file())  # type: ignore[dict-item]
    _write({"version": 1, "current": url, "backends": {**saved["backends"], url: entry}})
    return place


def is_stored(url: str) -> bool:
    return url in _read()["backends"]


def forget(url: str) -> bool:
    saved = _read()
    if (entry := saved["backends"].pop(url, None)) is None:
        return False
    if entry.get("keyring"):
        import keyring.errors

        try:
            with suppress(keyring.errors.PasswordDeleteError):
                keyring.delete_password(_service(), url)
        except keyring.errors.KeyringError as error:
            raise UnauthenticatedError(f"Cannot remove the key from {KEYRING} ({error}). Unlock it.") from None
    _write(saved)
    return True


def _stored(url: str) -> tuple[str, str] | None:
    entry = _read()["backends"].get(url, {})
    if not entry.get("keyring"):
        return (entry["apiKey"], str(credentials_file())) if entry.get("apiKey") else None
    import keyring

    try:
        key = keyring.get_password(_service(), url)
    except Exception as error:
        message = f"Cannot read the key from {KEYRING} ({type(error).__name__}). Unlock it, or run bdk login again."
        raise UnauthenticatedError(message) from None
    return (key, KEYRING) if key else None


def _service() -> str:
    """Two config folders are two logins, in the keyring too."""
    return f"bdk ({config_dir()})"


def _read_key(file: Path, variable: str) -> str:
    try:
        key = file.read_text("utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise InvalidError(f"Cannot read the key in {variable}: {getattr(error, 'strerror', 'not UTF-8')}.") from None
    if not key:
        raise InvalidError(f"{file}, which {variable} names, is empty.")
    return key


def _read() -> dict[str, Any]:
    file = credentials_file()
    try:
        saved = json.loads(file.read_bytes())
    except FileNotFoundError:
        return {"backends": {}}
    except ValueError:
        saved = None
    match saved:
        case {"version": 1, "backends": dict(backends)} if all(isinstance(each, dict) for each in backends.values()):
            return dict(saved)
    raise InvalidError(f"{file} is damaged, or from a newer bdk. Delete it, and run bdk login.")


def _write(saved: Mapping[str, Any]) -> None:
    write_private(credentials_file(), json.dumps(saved, indent=2) + "\n")
