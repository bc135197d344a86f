"""Stored tokens, each for one Bitbucket."""

from bdk.errors import UsageError
from bdk.logins import Logins
from bdk_bitbucket.forge import Bitbucket
from bdk_bitbucket.plugin import BASE_URL, EMAIL, TOKEN
from bdk_bitbucket.sites import Site

LOGINS = Logins("bitbucket.json", "hosts", "token", service="bdk bitbucket", login_command="bdk bitbucket auth login")


def choose_site(host: str | None) -> Site:
    if host or BASE_URL.source():
        return Site.at(host) if host else Site.configured()
    if len(known := list(LOGINS.entries())) > 1:
        raise UsageError(f"Several Bitbuckets are configured. Pass --host with one of {', '.join(known)}.")
    return Site.at(known[0]) if known else Site.configured()


def connect(host: str | None) -> tuple[Bitbucket, str | None]:
    """The client, and where its token is from. The variable's token goes only to the variable's Bitbucket."""
    site = choose_site(host)
    if TOKEN.get() and site == Site.configured():
        return site.open(TOKEN.get(), EMAIL.get()), TOKEN.name
    if (found := LOGINS.find(site.api)) is None:
        return site.open(None), None
    return site.open(found[0], LOGINS.entries()[site.api].get("email")), found[1]


def store(site: Site, token: str, email: str | None, *, allow_file: bool) -> str:
    refusal = None if allow_file else f"There is no keyring. Pass --allow-insecure-storage, or set {TOKEN.name}."
    return LOGINS.store(site.api, token, details={"email": email}, refusal=refusal)
