"""The suite that SQLite passes, on PostgreSQL, and what only a shared store does."""

import asyncio

import pytest

from bdk.errors import UnavailableError, UnsupportedError
from bdk.store import ABSENT, Enqueue, Put
from bdk_cluster.postgres.schema import schema_of
from bdk_cluster.postgres.store import open_store
from tests.store.samples import save
from tests.store.test_contract import *  # noqa: F403
from tests.store.test_model import test_the_store_agrees_with_a_model  # noqa: F401

pytestmark = pytest.mark.heavy


@pytest.fixture
def connect(url, tmp_path):
    return lambda **options: open_store(url, {"agent": tmp_path.name, **options})


@pytest.fixture
async def store(connect):
    async with connect() as opened:
        yield opened


class Seen:
    def __init__(self):
        self.sessions, self.death, self.resume = asyncio.Queue(), asyncio.Event(), asyncio.Event()

    def session_changed(self, session_id):
        self.sessions.put_nowait(session_id)

    async def presumed_dead(self):
        self.death.set()
        await self.resume.wait()


async def test_agents_share_a_database_and_nothing_in_it(store, connect):
    await store.write(save("s"), Put("n", "k", 1))
    async with connect(agent="Another; agent") as other:
        assert (await other.session("s"), await other.get("n", "k")) == (None, None)
        assert [await other.try_lease(), await store.try_lease()] == [True, True]


async def test_others_hear_of_a_write(store, connect):
    store.observe(seen := Seen())
    async with connect() as other:
        await other.write(save("s", 1, [0]), Enqueue("q", "l", 1))
    assert await seen.sessions.get() == "s"
    await store.enqueued("q", 999)


async def test_a_process_presumed_dead_writes_nothing_until_it_has_dropped_its_work(store, connect):
    store.observe(seen := Seen())
    name = store.process
    async with connect() as other:
        await other.membership.fence(name)
        await seen.death.wait()
        with pytest.raises(UnavailableError, match="presumed dead"):
            await store.write(Put("n", "k", 1))
        seen.resume.set()
        while store.process == name:
            await asyncio.sleep(0.02)
        await store.write(Put("n", "k", 2, expect=ABSENT))
        assert [await other.is_alive(name), await other.is_alive(store.process)] == [False, True]


async def test_writes_are_made_once_through_a_crash_of_postgres(store, postgres):
    crash, written = asyncio.create_task(asyncio.to_thread(postgres.restart, 0)), 0
    while not crash.done():
        await store.write(Enqueue("q", "l", written))
        written += 1
    assert [item.value for item in await store.lane("q", "l", limit=10**6)] == list(range(written))


async def test_newer_state_is_refused(store, connect, postgres, url, tmp_path):
    postgres.sql(f"UPDATE {schema_of(tmp_path.name)}.format SET version = 99", url.rpartition("/")[2])
    with pytest.raises(UnsupportedError, match="format 99"):
        await connect().__aenter__()
