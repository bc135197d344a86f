"""How a channel tells the inbox and the outbox to wait."""

import math
import time

from bdk.errors import UnavailableError


class RetryLaterError(UnavailableError):
    """The service asked for a pause. `after` is in seconds, or is the text of a `Retry-After` header."""

    default_code = "rate_limited"

    def __init__(self, message: str, *, after: float | str | None = None) -> None:
        super().__init__(message)
        seconds = _header_seconds(after) if isinstance(after, str) else after
        self.after = 60.0 if seconds is None or not math.isfinite(seconds) else max(seconds, 0.05)


def _header_seconds(header: str) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    try:
        return float(header)
    except ValueError:
        date = parsedate_tz(header)
        return None if date is None else mktime_tz(date) - time.time()
