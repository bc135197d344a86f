"""The names and limits that the commands and the control plane both enforce."""

import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from bdk.errors import InvalidError, TooLargeError
from bdk.network import is_loopback_name
from bdk.text import shorten

DEFAULT_PORT = 8700
DEFAULT_TEAM = "default"
MAX_DOMAINS = 20
MAX_EVENT_REPOS = 100
MAX_SECRETS = 32
MAX_SECRET_BYTES = 4096

_SLUG = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
_DOMAIN = re.compile(r"(\*\.)?([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)+[a-z]{2,63}")
_SECRET_NAME = re.compile(r"[A-Z][A-Z0-9_]{0,63}")
_REPO = re.compile(r"[\w.~-]+(/[\w.-]+)+", re.ASCII)
_REF = re.compile(r"[^\x00-\x20\x7f~^:?*\[\\+-][^\x00-\x20\x7f~^:?*\[\\]{0,254}")
# The control plane sets these.
_RESERVED_PREFIXES = ("CURSOR_", "BDK_API_", "BDK_HOSTING_")
_RESERVED = frozenset(
    [
        "PATH",
        "HOME",
        "TMPDIR",
        "HTTP_PROXY",
        "HTTPS_PROXY",
        "ALL_PROXY",
        "NO_PROXY",
        "BDK_BEARER_TOKEN",
        "BDK_CONFIG_DIR",
        "BDK_DEPLOYMENT",
    ]
)


def _invalid(what: str, text: str, rule: str) -> InvalidError:
    return InvalidError(f"'{shorten(text, 80)}' is not a valid {what}: {rule}.")


def slug(text: str, what: str = "slug") -> str:
    if not _SLUG.fullmatch(text):
        raise _invalid(what, text, "use up to 64 lowercase letters, digits, _ and -, starting with a letter or digit")
    return text


def slug_from(name: str) -> str:
    """The nearest slug to a folder's name."""
    return re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("_-")[:64] or "agent"


def domains(entries: Iterable[str]) -> list[str]:
    unique = list(dict.fromkeys(entries))
    for entry in unique:
        if len(entry) > 253 or not _DOMAIN.fullmatch(entry):
            rule = "write a lowercase host name such as api.example.com or *.example.com, with no scheme, port or path"
            raise _invalid("egress domain", entry, rule)
    if len(unique) > MAX_DOMAINS:
        raise InvalidError(f"A deployment may have at most {MAX_DOMAINS} egress domains, not {len(unique)}.")
    return unique


def repos(entries: Iterable[str]) -> list[str]:
    """In lower case, since the forges ignore case."""
    unique = list(dict.fromkeys(entry.lower() for entry in entries))
    for entry in unique:
        if len(entry) > 255 or not _REPO.fullmatch(entry):
            raise _invalid("repository", entry, "write owner/name")
    if len(unique) > MAX_EVENT_REPOS:
        raise InvalidError(f"At most {MAX_EVENT_REPOS} repositories can be followed, not {len(unique)}.")
    return unique


def ref(text: str) -> str:
    if not _REF.fullmatch(text) or ".." in text:
        raise _invalid("ref", text, "name a branch, a tag or a full commit id")
    return text


def project_path(text: str) -> str:
    parts = [part for part in text.split("/") if part not in ("", ".")]
    if text.startswith("/") or ".." in parts or not text.isprintable() or len(text) > 1000:
        raise _invalid("path", text, "give a folder inside the repository, relative to its root")
    return "/".join(parts) or "."


def web_url(text: str, what: str, *, loopback_http: bool = True) -> str:
    """An address that a credential may be sent to. It is never echoed, as it may hold one."""
    text = text.strip()
    try:
        url = urlsplit(text)
        plain = loopback_http and url.scheme == "http" and is_loopback_name(url.hostname or "")
        valid = (url.scheme == "https" or plain) and url.hostname and url.port != 0
    except ValueError:
        valid = False
    if not valid or "@" in url.netloc or url.query or url.fragment or not re.fullmatch(r"[!-~]{1,2000}", text):
        exception = " Only a loopback address may use http." if loopback_http else ""
        raise InvalidError(f"{what} must be an HTTPS URL with no login or query.{exception}")
    return url._replace(netloc=url.netloc.lower()).geturl()


def secret_name(name: str) -> str:
    if not _SECRET_NAME.fullmatch(name):
        raise _invalid("secret name", name, "use UPPER_SNAKE_CASE, of at most 64 characters, starting with a letter")
    if name.startswith(_RESERVED_PREFIXES) or name in _RESERVED:
        raise InvalidError(f"The name {name} is reserved. Choose another.")
    return name


def secret_value(name: str, value: str) -> str:
    try:
        size = len(value.encode())
    except UnicodeEncodeError:
        raise InvalidError(f"The value of {name} is not UTF-8 text. Encode it, as base64 for example.") from None
    if not value or "\0" in value:
        raise InvalidError(f"The value of {name} is empty or holds a NUL character.")
    if size > MAX_SECRET_BYTES:
        raise TooLargeError(f"The value of {name} has {size} bytes; the limit is {MAX_SECRET_BYTES}.")
    return value


def secret_count(count: int) -> None:
    if count > MAX_SECRETS:
        raise InvalidError(f"A deployment holds at most {MAX_SECRETS} secrets, and this would make {count}.")


def label(text: str, what: str) -> str:
    if not (text := text.strip()) or len(text) > 254 or not text.isprintable():
        raise _invalid(what, text, "use one line of at most 254 characters")
    return text


def header_value(name: str, value: str) -> str:
    if not re.fullmatch(r"[ -~]+", secret_value(name, value)):
        raise InvalidError(f"The value of {name} may hold only printable ASCII characters.")
    return value


def git_host(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9.-]{1,253}(:\d{1,5})?", host := text.lower()):
        raise _invalid("host", text.rpartition("@")[2], "write a name such as github.com, with a port unless it is 443")
    return host.removesuffix(":443")


def connection_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", text):
        raise _invalid("connection name", text, "use its file's name without .py")
    return text
