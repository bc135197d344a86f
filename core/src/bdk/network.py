"""Rules that every client and server here shares."""

import time
from collections.abc import AsyncIterable
from functools import lru_cache
from ipaddress import ip_address

from bdk.errors import TooLargeError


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


async def read_body(chunks: AsyncIterable[bytes], limit: int, content_length: str | None) -> bytes:
    """A request's body. One that is declared too long is refused unread."""
    kept, size = [], 0
    if not (content_length and content_length.isdecimal() and float(content_length) > limit):
        async for chunk in chunks:
            if (size := size + len(chunk)) > limit:
                break
            kept.append(chunk)
        else:
            return b"".join(kept)
    raise TooLargeError(f"The request's body is over the limit of {limit / 2**20:g} MiB.")
