"""Which control plane to use, and where its key comes from."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bdk.accounts import Account
from bdk.errors import InvalidError, UsageError
from bdk.logins import Logins
from bdk_hosting import rules
from bdk_hosting.settings import API_KEY, API_KEY_FILE, BASE_URL, SERVICE_KEY

DEFAULT_URL = f"http://127.0.0.1:{rules.DEFAULT_PORT}"
LOGINS = Logins("credentials.json", "backends", "apiKey", service="bdk", login_command="bdk login")


def base_url(text: str, what: str) -> str:
    return rules.web_url(text, what).rstrip("/")


def chosen_url() -> str | None:
    """The environment's control plane, or else that of the last login."""
    if variable := BASE_URL.source():
        return base_url(os.environ[variable], variable)
    current = LOGINS.read().get("current")
    return None if current is None else base_url(str(current), f"The current login in {LOGINS.file}")


def find_account(values: Mapping[str, Any]) -> Account | None:
    url = chosen_url() or DEFAULT_URL
    if (given := values.get("api-key")) is not None:
        if not given.strip():
            raise UsageError("--api-key is empty. Check the variable that was to fill it.")
        found: tuple[str, str] | None = given.strip(), "--api-key"
    else:
        found = from_environment(url) or LOGINS.find(url)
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
    return LOGINS.store(url, key, current=url)


def is_stored(url: str) -> bool:
    return url in LOGINS.entries()


def forget(url: str) -> bool:
    return LOGINS.forget(url)


def _read_key(file: Path, variable: str) -> str:
    try:
        key = file.read_text("utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise InvalidError(f"Cannot read the key in {variable}: {getattr(error, 'strerror', 'not UTF-8')}.") from None
    if not key:
        raise InvalidError(f"{file}, which {variable} names, is empty.")
    return key
