"""Which Bitbucket an address means, and the client for it."""

import re
from typing import TYPE_CHECKING, NamedTuple

from bdk.errors import InvalidError
from bdk_bitbucket.plugin import BASE_URL, CLOUD_API, EMAIL, TOKEN

if TYPE_CHECKING:
    from bdk_bitbucket.forge import Bitbucket

_ADDRESS = re.compile(r"(https?://[^/@?#\s]+)([^?#\s]*?)(/2\.0|/rest(?:/api(?:/1\.0|/latest)?)?)?/*", re.IGNORECASE)


class Site(NamedTuple):
    web: str
    """Where pages and git are."""
    api: str
    cloud: bool

    @classmethod
    def at(cls, address: str) -> "Site":
        """From a host's name, its address or its API's. Cloud's API ends in /2.0, also behind a proxy."""
        if not (found := _ADDRESS.fullmatch(address if "://" in address else f"https://{address}")):
            raise InvalidError("Bitbucket's address must be an http(s) URL with no password.")
        if re.fullmatch(r"https?://(api\.|www\.)?bitbucket\.org", found[1].lower()):
            return cls("https://bitbucket.org", CLOUD_API, True)
        web, cloud = found[1].lower() + found[2], found[3] == "/2.0"
        return cls(web, f"{web}/2.0" if cloud else f"{web}/rest", cloud)

    @classmethod
    def configured(cls) -> "Site":
        return cls.at(BASE_URL.get() or "")

    def open(self, token: str | None, email: str | None = None) -> "Bitbucket":
        from bdk_bitbucket.cloud.forge import Cloud
        from bdk_bitbucket.datacenter.forge import DataCenter

        return (Cloud if self.cloud else DataCenter)(self, token, email)


def from_environment() -> "Bitbucket":
    return Site.configured().open(TOKEN.get(), EMAIL.get())
