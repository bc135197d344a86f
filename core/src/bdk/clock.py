"""Timestamps and ids."""

import hashlib
import os
import time
from datetime import UTC, datetime


def timestamp(moment: datetime | None = None) -> str:
    """ISO 8601 in UTC, of a fixed width so that text order is time order."""
    moment = moment.astimezone(UTC) if moment else datetime.now(UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def new_id(prefix: str) -> str:
    """Unique, and sorting by age, which keeps a database's index compact."""
    return f"{prefix}_{time.time_ns() // 1000:014x}{os.urandom(7).hex()}"


def derived_id(prefix: str, *parts: str) -> str:
    """The same id for the same parts, in any process."""
    return f"{prefix}_{hashlib.sha256(ascii(parts).encode()).hexdigest()[:28]}"
