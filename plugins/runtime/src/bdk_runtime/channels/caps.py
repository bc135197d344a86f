"""Counts the turns that channels start, by conversation and UTC day."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

from bdk.host import Host
from bdk.serving import Mount
from bdk.store import Change, Put

TURNS = "channel-turns"
DAY = 86_400


class Meter:
    """Only the server with the lease starts such turns, so it can keep the stored counts in memory."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._loading = asyncio.Lock()
        self._day = 0
        self._conversations: Counter[str] = Counter()
        self._channels: Counter[str] = Counter()

    async def reached(self, name: str, conversation: str) -> Literal["conversation", "day"] | None:
        """Which cap, if any, forbids another turn."""
        await self._load()
        channel = self._host.project.values("channels").get(name)
        if channel is None:
            return None
        caps = channel.caps
        if caps.per_day is not None and self._channels[name] >= caps.per_day:
            return "day"
        if caps.per_conversation is not None and self._conversations[f"{name}/{conversation}"] >= caps.per_conversation:
            return "conversation"
        return None

    @asynccontextmanager
    async def turn(self, name: str, conversation: str) -> AsyncIterator[list[Change] | None]:
        """Reserve a turn. Gives the changes to store with its message, or `None` at a cap."""
        if await self.reached(name, conversation):
            yield None
            return
        key, conversations, channels = f"{name}/{conversation}", self._conversations, self._channels
        conversations[key] += 1
        channels[name] += 1
        try:
            yield [Put(TURNS, f"{self._day}/{key}", conversations[key], expires=(self._day + 2) * DAY)]
        except Exception:
            conversations[key] -= 1
            channels[name] -= 1
            raise

    async def today(self, name: str) -> int:
        await self._load()
        return self._channels[name]

    async def _load(self) -> None:
        async with self._loading:
            day = int(time.time() // DAY)
            if day == self._day:
                return
            conversations: Counter[str] = Counter()
            channels: Counter[str] = Counter()
            after = None
            while page := await self._host.store.records(TURNS, f"{day}/", after=after):
                after = page[-1].key
                for record in page:
                    key = record.key.partition("/")[2]
                    conversations[key] = record.value
                    channels[key.partition("/")[0]] += record.value
            self._day, self._conversations, self._channels = day, conversations, channels


def meter_of(mount: Mount) -> Meter | None:
    """`None` unless this server is running the agent's channels."""
    return getattr(mount.services.get("channels"), "meter", None)
