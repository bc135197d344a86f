"""Reads a pull request's URL or short name."""

import re

from bdk.errors import UsageError
from bdk.text import shorten
from bdk_bitbucket.plugin import BASE_URL
from bdk_bitbucket.sites import Site

_NAME = r"~?[\w.@+-]+"
_SHORT = re.compile(rf"({_NAME}/{_NAME})#([0-9]{{1,12}})")
_URL = re.compile(
    rf"(?P<web>https?://.+?)/(?:(?P<space>projects|users)/)?(?P<owner>{_NAME})(?(space)/repos)/(?P<slug>{_NAME})"
    r"/pull-requests/(?P<number>[0-9]{1,12})(?:[/?#].*)?"
)


def locate(source: str, site: Site) -> tuple[str, int]:
    if short := _SHORT.fullmatch(source.strip()):
        return short[1], int(short[2])
    if len(source) > 2000 or not (url := _URL.fullmatch(source.strip())):
        raise UsageError(f"'{shorten(source, 80)}' is not a pull request's URL, or a name such as PROJECT/slug#7.")
    # The token is for the configured host, whatever a URL names.
    if (named := Site.at(url["web"])).web != site.web:
        raise UsageError(f"That pull request is not on {site.web}. Set {BASE_URL.name}={named.api}.")
    return f"{'~' if url['space'] == 'users' else ''}{url['owner']}/{url['slug']}", int(url["number"])
