"""The connections to one agent's schema. A statement waits out a restart of PostgreSQL."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import asyncpg

from bdk.backoff import Backoff
from bdk.errors import InvalidError, UnavailableError
from bdk_cluster.postgres.schema import migrate, schema_of
from bdk_runtime.sqlite.database import unstorable

CONNECTIONS = 4
CONNECT_SECONDS = 10
PATIENCE_SECONDS = 30.0

FAULTS = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)
_PASSING = ("08", "40", "57", "25", "53300")
"""SQLSTATEs that are worth another try: lost connection, deadlock, shutdown, read-only standby, no free slot."""


class Database:
    def __init__(self, url: str, agent: str) -> None:
        self.schema = schema_of(agent)
        self._url = url
        self._idle: list[asyncpg.Connection] = []
        self._slots = asyncio.Semaphore(CONNECTIONS)

    async def connect(self) -> asyncpg.Connection:
        settings = {"search_path": self.schema, "application_name": "bdk", "jit": "off"}
        return await asyncpg.connect(self._url, timeout=CONNECT_SECONDS, server_settings=settings)

    async def reach(self) -> asyncpg.Connection:
        """A first connection, with errors for the person who typed the URL."""
        try:
            if self._url.count("@") > 1:
                raise ValueError
            return await self.connect()
        except (ValueError, IndexError, OverflowError):  # Their messages may quote part of the password.
            raise InvalidError(
                "The store's URL is malformed. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
                "and percent-encode any of @ : / ? # in the user and the password."
            ) from None
        except FAULTS as error:
            raise explain(error) from None

    async def fetch(self, sql: str, *values: object) -> list[Any]:
        """Run one statement, which must be safe to repeat."""
        deadline, backoff = time.monotonic() + PATIENCE_SECONDS, Backoff(0.02, 0.5)
        while True:
            try:
                async with asyncio.timeout(PATIENCE_SECONDS), self._slots:
                    return await self._fetch(sql, values)
            except asyncpg.DataError as error:
                raise unstorable(error) from None
            except FAULTS as error:
                is_refusal = isinstance(error, asyncpg.PostgresError) and not str(error.sqlstate).startswith(_PASSING)
                if is_refusal or time.monotonic() > deadline:
                    raise explain(error) from None
            await asyncio.sleep(backoff.failed())

    async def value(self, sql: str, *values: object) -> Any:
        rows = await self.fetch(sql, *values)
        return rows[0][0] if rows else None

    def close(self) -> None:
        while self._idle:
            self._idle.pop().terminate()

    async def _fetch(self, sql: str, values: tuple[object, ...]) -> list[Any]:
        # Not asyncpg's pool, which spends a task and a timer on each use.
        connection = self._idle.pop() if self._idle else await self.connect()
        try:
            rows = await connection.fetch(sql, *values)
        except BaseException:
            connection.terminate()
            raise
        self._idle.append(connection)
        return rows


@asynccontextmanager
async def open_database(url: str, agent: str) -> AsyncIterator[Database]:
    database = Database(url, agent)
    connection = await database.reach()
    try:
        await migrate(connection, database.schema)
    except FAULTS as error:
        raise explain(error) from None
    finally:
        connection.terminate()
    try:
        yield database
    finally:
        database.close()


def explain(error: Exception) -> UnavailableError:
    cause = str(error).partition("\n")[0].rstrip(".") or "it does not answer"
    return UnavailableError(
        f"Cannot use PostgreSQL: {cause}. Check the server and the store's URL.", code="storage_failed"
    )
