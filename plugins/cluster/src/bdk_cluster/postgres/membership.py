"""This process's row in `replicas`, without which no write is taken, and the connection on which it hears news."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress

import asyncpg

from bdk.clock import new_id
from bdk.errors import ConflictError, UnavailableError
from bdk_cluster.postgres.database import CONNECT_SECONDS, FAULTS, Database, explain

CHECK_SECONDS = 1.0

_GONE = "pg_try_advisory_xact_lock_shared(hashtextextended(name, 0))"
"""Whether no connection holds the lock on a replica's name."""
_LOCK_LEASE = "SELECT pg_try_advisory_lock(hashtextextended(current_schema() || '/lease', 0))"

log = logging.getLogger("bdk.cluster")


class Membership:
    """A `watched` process lives until Temporal says otherwise. Any other lives as long as its connection."""

    def __init__(self, database: Database, hear: Callable[[str], None], *, watched: bool) -> None:
        self.name = ""
        self.leads = False
        self._database = database
        self._hear = hear
        self._watched = watched
        self._line: asyncpg.Connection | None = None
        self._using_line = asyncio.Lock()
        self._wanted = ""

    async def join(self) -> None:
        """Under a new name, so that nothing that was begun under an earlier one counts."""
        self._wanted = new_id(f"proc_{os.getpid()}")
        self._hang_up()
        await self._ask("SELECT true")
        if await self._database.value(f"SELECT true FROM replicas WHERE watched <> $1 AND NOT {_GONE}", self._watched):
            raise ConflictError(
                f"This agent is being served {'without' if self._watched else 'with'} --temporal on the same "
                "database. Give every replica the same options, or stop the others first."
            )
        await self._database.fetch(f"DELETE FROM replicas WHERE NOT (watched AND $1) AND {_GONE}", self._watched)
        sql = "INSERT INTO replicas (name, watched) VALUES ($1, $2) ON CONFLICT DO NOTHING"
        await self._database.fetch(sql, self._wanted, self._watched)
        self.name = self._wanted

    async def leave(self) -> None:
        with suppress(UnavailableError, TimeoutError):
            async with asyncio.timeout(2):
                await self.fence(self.name)
        self._hang_up()

    async def names(self) -> list[str]:
        return [name for (name,) in await self._database.fetch("SELECT name FROM replicas")]

    async def is_alive(self, process: str) -> bool:
        if not self._watched and process != self.name:
            await self._database.fetch(f"DELETE FROM replicas WHERE name = $1 AND {_GONE}", process)
        return bool(await self._database.value("SELECT true FROM replicas WHERE name = $1", process))

    async def fence(self, process: str) -> None:
        """Once this returns, no write of that process is taken."""
        await self._database.fetch("DELETE FROM replicas WHERE name = $1", process)

    async def lead(self) -> None:
        """Take up the lease, and fence whoever may still believe that it has it."""
        name = self.name
        sql = """
            WITH me AS (UPDATE replicas SET leads = true WHERE name = $1 RETURNING name),
            others AS (DELETE FROM replicas WHERE leads AND name <> $1 AND EXISTS (SELECT FROM me))
            SELECT true FROM me"""
        self.leads = bool(await self._database.value(sql, name)) and name == self.name

    async def try_lease(self) -> bool:
        if not self.leads and await self._ask(_LOCK_LEASE):
            await self.lead()
        return self.leads

    async def keep(self, presumed_dead: Callable[[], Awaitable[None]]) -> None:
        """Stay connected, and join anew after being fenced."""
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            try:
                if not await self._ask("SELECT true FROM replicas WHERE name = $1", self.name):
                    log.warning("This replica was presumed dead. It drops its turns and joins again.")
                    self.leads = False
                    await presumed_dead()
                    await self.join()
                elif self.leads and not self._watched:
                    await self._ask(_LOCK_LEASE)  # A restart of PostgreSQL drops the lock.
            except (UnavailableError, ConflictError) as error:
                log.warning("%s", error)

    async def _ask(self, sql: str, *values: object) -> bool:
        async with self._using_line:
            try:
                if self._line is None:
                    self._line = await self._database.connect()
                    await self._line.execute("SELECT pg_advisory_lock(hashtextextended($1, 0))", self._wanted)
                    await self._line.add_listener(self._database.schema, self._notified)
                return bool(await self._line.fetchval(sql, *values, timeout=CONNECT_SECONDS))
            except FAULTS as error:
                self._hang_up()
                raise explain(error) from None

    def _notified(self, _connection: object, _pid: int, _channel: str, payload: object, /) -> None:
        sender, _, news = str(payload).partition(" ")
        if sender != self.name:
            self._hear(news)

    def _hang_up(self) -> None:
        if self._line:
            self._line.terminate()
            self._line = None
