"""How long to wait before trying again."""

import math
import random
import time


def pause_after(failures: int, first: float, longest: float) -> float:
    """Seconds: `first` after one failure, doubling up to `longest`.

    Up to a quarter is taken off at random, so that those who failed together do not return together.
    """
    return min(first * 2.0 ** min(failures - 1, 64), longest) * random.uniform(0.75, 1)


class Backoff:
    """The pauses of one thing that keeps being tried.

    With `at_once`, the first failure is followed by no pause. A try that lasts `steady` seconds counts as a success.
    """

    def __init__(self, first: float, longest: float, *, at_once: bool = False, steady: float = math.inf) -> None:
        self.failures = 0
        self._first = first
        self._longest = longest
        self._at_once = at_once
        self._steady = steady
        self._tried_at = time.monotonic()

    def failed(self) -> float:
        """The seconds to wait before the next try."""
        now = time.monotonic()
        self.failures = 1 if now - self._tried_at > self._steady else self.failures + 1
        counted = self.failures - self._at_once
        pause = pause_after(counted, self._first, self._longest) if counted else 0.0
        self._tried_at = now + pause
        return pause

    def succeeded(self) -> None:
        self.failures = 0
