"""Cron expressions and time zones."""

from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from bdk.errors import InvalidError
from bdk.text import shorten

_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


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


class Cron:
    """Five fields, read as Debian's cron reads them. Times are Unix seconds."""

    def __init__(self, expression: str, zone: str = "UTC") -> None:
        self._fields = _MACROS.get(expression.strip().lower(), expression)
        self._zone = read_zone(zone)
        try:
            if len(self._fields.split()) != 5:
                raise CronSimError("It needs five fields: minute, hour, day of month, month and day of week")
            next(CronSim(self._fields, datetime.now(UTC)))
        except (CronSimError, ValueError, StopIteration) as error:
            cause = str(error) or "It never fires"
            raise InvalidError(f"'{shorten(expression)}' is not a cron expression. {cause}.") from None

    def after(self, moment: float) -> float:
        """The first firing later than `moment`."""
        # In an hour that the clocks repeat, cronsim may first offer a wall time whose first pass is over.
        times = (time.timestamp() for time in CronSim(self._fields, datetime.fromtimestamp(moment, self._zone)))
        return next(time for time in times if time > moment)
