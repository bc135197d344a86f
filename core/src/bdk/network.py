"""Rules that every client and server here shares."""

import time
from functools import lru_cache
from ipaddress import ip_address


@lru_cache(maxsize=256)
def is_loopback_name(name: str) -> bool:
    """Whether a host name or address means this machine, whatever DNS says."""
    try:
        address = ip_address(name)
    except ValueError:
        return name.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def retry_after_seconds(header: str) -> float | None:
    """Reads a `Retry-After` header: seconds, or a date. The caller bounds the result."""
    try:
        return float(header)
    except ValueError:
        from email.utils import mktime_tz, parsedate_tz

    try:
        date = parsedate_tz(header)
        return max(0.0, mktime_tz(date) - time.time()) if date else None
    except (ValueError, OverflowError):
        return None
