"""How a channel tells the inbox and the outbox to wait."""

import math

from bdk.errors import UnavailableError
from bdk.network import retry_after_seconds


class RetryLaterError(UnavailableError):
    """The service asked for a pause. `after` is in seconds, or is the text of a `Retry-After` header."""

    default_code = "rate_limited"

    def __init__(self, message: str, *, after: float | str | None = None) -> None:
        super().__init__(message)
        seconds = retry_after_seconds(after) if isinstance(after, str) else after
        self.after = 60.0 if seconds is None or not math.isfinite(seconds) else max(seconds, 0.05)
