"""Durations and instants as people write them."""

import re
import sys
from datetime import UTC, datetime, timedelta, tzinfo

from bdk.errors import InvalidError
from bdk.text import shorten

Duration = timedelta | float | str
"""Seconds, or text such as `"90s"`, `"15m"`, `"1h30m"`, `"2d"` or `"1w"`."""

_UNITS = {
    name: seconds
    for names, seconds in {
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": 86_400,
        "w week weeks": 604_800,
    }.items()
    for name in names.split()
}
_AMOUNT = re.compile(r"(\d{1,12}(?:\.\d{1,9})?) *([a-z]*) *")


def read_duration(value: Duration) -> float:
    """In seconds."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= sys.float_info.max:
        return float(value)
    # To many people and programs, 3M is three months, unless it follows hours.
    text = value.strip().lower() if isinstance(value, str) and not re.match(r"[^hH]*[\d ]M(?![a-zA-Z])", value) else ""
    amounts = _AMOUNT.findall(text)
    if len(amounts) == 1 and amounts[0] == (text, ""):
        return float(text)
    if not amounts or _AMOUNT.sub("", text) or any(unit not in _UNITS for _, unit in amounts):
        raise InvalidError(f"{shorten(repr(value))} is not a duration. Write one as 90s, 15m, 1h30m, 2d or 1w.")
    return sum(float(amount) * _UNITS[unit] for amount, unit in amounts)


def read_instant(value: datetime | str, name: str, zone: tzinfo | None = None) -> datetime:
    """In UTC. A time without an offset is in `zone`, and is refused if there is none. `name` is for errors."""
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value).strip().upper())
        if moment.tzinfo is None and zone is None:
            raise InvalidError(f"{name} needs a time zone, as in 2027-01-03T09:00:00Z.")
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
    except ValueError:
        raise InvalidError(f"{name} is not a time. Write one as 2027-01-03T09:00:00Z.") from None
    except OverflowError:
        raise InvalidError(f"{name} is out of range.") from None
