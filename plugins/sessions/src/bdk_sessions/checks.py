"""Checks on what callers send, shared by the commands and the routes."""

from datetime import UTC, datetime

from bdk.errors import InvalidError


def check_instant(moment: datetime, name: str) -> None:
    if moment.tzinfo is None:
        raise InvalidError(f"{name} needs a time zone, as in 2027-01-03T09:00:00Z.")
    try:
        moment.astimezone(UTC)
    except OverflowError:
        raise InvalidError(f"{name} is out of range.") from None
