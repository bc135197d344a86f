"""Stored tokens, each for one Bitbucket."""

import json
from pathlib import Path
from typing import Any

from bdk.errors import InvalidError, UnauthenticatedError, UnsupportedError, UsageError
from bdk.private_files import write_private
from bdk.settings import config_dir
from bdk_bitbucket.forge import Bitbucket
from bdk_bitbucket.plugin import BASE_URL, EMAIL, TOKEN
from bdk_bitbucket.sites import Site

KEYRING = "the OS keyring"


def choose_site(host: str | None) -> Site:
    if host or BASE_URL.source():
        return Site.at(host) if host else Site.configured()
    if len(known := list(_read())) > 1:
        raise UsageError(f"Several Bitbuckets are configured. Pass --host with one of {', '.join(known)}.")
    return Site.at(known[0]) if known else Site.configured()


def connect(host: str | None) -> tuple[Bitbucket, str | None]:
    """The client, and where its token is from. The variable's token goes only to the variable's Bitbucket."""
    site = choose_site(host)
    if TOKEN.get() and site == Site.configured():
        return site.open(TOKEN.get(), EMAIL.get()), TOKEN.name
    if (entry := _read().get(site.api)) is None:
        return site.open(None), None
    if "token" in entry:
        return site.open(entry["token"], entry.get("email")), str(_file())
    import keyring

    try:
        return site.open(keyring.get_password(_service(), site.api), entry.get("email")), KEYRING
    except Exception:  # Each back end fails in its own way.
        raise UnauthenticatedError(f"Cannot read the token from {KEYRING}. Unlock it, or log in again.") from None


def store(site: Site, token: str, email: str | None, *, allow_file: bool) -> str:
    import keyring

    hosts, entry = _read(), {"email": email}
    try:
        keyring.set_password(_service(), site.api, token)
    except Exception:
        if not allow_file:
            raise UnsupportedError(
                f"There is no keyring. Pass --allow-insecure-storage, or set {TOKEN.name}."
            ) from None
        entry["token"] = token
    write_private(_file(), json.dumps({"version": 1, "hosts": hosts | {site.api: entry}}, indent=2))
    return str(_file()) if "token" in entry else KEYRING


def _file() -> Path:
    return config_dir() / "bitbucket.json"


def _service() -> str:
    return f"bdk bitbucket ({config_dir()})"


def _read() -> dict[str, Any]:
    try:
        saved = json.loads(_file().read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError:
        saved = None
    match saved:
        case {"version": 1, "hosts": dict(hosts)} if all(isinstance(each, dict) for each in hosts.values()):
            return hosts
    raise InvalidError(f"{_file()} is damaged, or from a newer bdk. Delete it, and log in again.")
