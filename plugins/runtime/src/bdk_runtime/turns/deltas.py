"""Turns a model's many small chunks into fewer events."""

import asyncio

from bdk.text import encodable
from bdk_runtime.sessions.meter import Meter
from bdk_runtime.turns.turn import Turn

SHOW_EVERY = 0.05
"""Seconds. The first chunk is shown at once."""
STORE_EVERY = 1.0
"""Seconds. Readers in other processes see only what is stored."""
SHARE_EVERY = 0.1
"""Seconds, in its place, where readers are mostly on other machines."""


class DeltaWriter:
    def __init__(self, turn: Turn) -> None:
        self.meter = turn.meter.follow
        self._turn = turn
        self._loop = asyncio.get_running_loop()
        self._kind = "message.appended"
        self._chunks: list[str] = []
        self._timer: asyncio.Handle | None = None
        self._show_at = 0.0
        self._store_at: float | None = None

    def text(self, delta: str, /) -> None:
        self._add("message.appended", delta)

    def reasoning(self, delta: str, /) -> None:
        self._add("reasoning.appended", delta)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        text, self._chunks = "".join(self._chunks), []
        if not text or self._turn.is_over:
            return
        self._turn.append(self._kind, {"text": encodable(text)})
        now = self._loop.time()
        self._show_at = now + SHOW_EVERY
        if self._store_at is None and self._turn.host.mirror:
            self._loop.call_later(SHARE_EVERY, self._store)  # By the clock, since the model may pause here.
        self._store_at = self._store_at or now + STORE_EVERY
        if now >= self._store_at:
            self._store()

    def _store(self) -> None:
        self._store_at = None
        self._turn.log.save_soon()

    def _add(self, kind: str, delta: str) -> None:
        if kind != self._kind:
            self.flush()
            self._kind = kind
        self._chunks.append(delta)
        if self._timer is None:
            self._timer = self._loop.call_at(self._show_at, self.flush)


class NoDeltas:
    """For a model call whose text nobody follows."""

    def __init__(self, meter: Meter | None = None) -> None:
        self.meter = (meter or Meter()).follow

    def text(self, delta: str, /) -> None:
        pass

    def reasoning(self, delta: str, /) -> None:
        pass
