"""Cron expressions, time zones and durations."""

import math
import re
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from bdk.errors import InvalidError
from bdk.timers import Duration

_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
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


def read_zone(name: str) -> tzinfo:
    if name.upper() == "UTC":
        return UTC
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        for known in available_timezones():
            if known.lower() == name.lower():
                return ZoneInfo(known)
        raise InvalidError(f"'{name}' is not a time zone. Use a name such as Europe/Paris.") from None


def read_duration(value: Duration) -> float:
    """In seconds."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
        return float(value)
    text = value.strip().lower() if isinstance(value, str) else ""
    amounts = _AMOUNT.findall(text)
    if len(amounts) == 1 and amounts[0] == (text, ""):
        return float(text)
    if not amounts or _AMOUNT.sub("", text) or any(unit not in _UNITS for _, unit in amounts):
        raise InvalidError(f"{value!r} is not a duration. Write one as 90s, 15m, 1h30m, 2d or 1w.")
    return sum(float(amount) * _UNITS[unit] for amount, unit in amounts)


def read_moment(value: datetime | str, zone: str) -> datetime:
    """A time without an offset is in `zone`."""
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(value.strip().upper())
        return (moment if moment.tzinfo else moment.replace(tzinfo=read_zone(zone))).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InvalidError(f"{value!r} is not a time. Write one as 2030-05-17T09:00.") from None


class Cron:
    """Five fields, read as Debian's cron reads them. Times are Unix seconds."""

    def __init__(self, expression: str, zone: str = "UTC") -> None:
        self._fields = _MACROS.get(expression.strip().lower(), expression)
        self._zone = read_zone(zone)
        try:
            if len(self._fields.split()) != 5:
                raise CronSimError("It needs five fields: minute, hour, day of month, month and day of week")
            next(CronSim(self._fields, datetime.now(UTC)))
        except (CronSimError, StopIteration) as error:
            raise InvalidError(f"'{expression}' is not a cron expression. {str(error) or 'It never fires'}.") from None

    def after(self, moment: float) -> float:
        """The first firing later than `moment`."""
        # In an hour that the clocks repeat, cronsim may first offer a wall time whose first pass is over.
        times = (time.timestamp() for time in CronSim(self._fields, datetime.fromtimestamp(moment, self._zone)))
        return next(time for time in times if time > moment)

    def latest(self, after: float, until: float) -> float | None:
        """The last firing later than `after` and no later than `until`."""
        found = None
        while (after := self.after(after)) <= until:
            found = after
        return found
