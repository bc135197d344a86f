"""What every back end must do. Needs only the fixtures `connect` and `store`."""

import asyncio
import time
from datetime import UTC, datetime

import pytest

from bdk.errors import InvalidError, UnavailableError
from bdk.sessions import Approval
from bdk.store import ABSENT, Delete, DeleteSession, Dequeue, Enqueue, Postpone, Put, QueueStats, StaleWriteError
from bdk.usage import Cost, Usage
from tests.store.samples import ids, keys, save, whole_log


async def test_a_session_comes_back_whole_after_reopening(connect):
    change = save(
        "s",
        indexes=[0, 1],
        holder="p",
        title="Zoë \0",
        attributes={"a": [1, None]},
        as_of=datetime(2020, 1, 2, tzinfo=UTC),
        approvals=[Approval(call_id="c", tool_name="t", args={"x": 1})],
        usage=Usage(1, 2, 3, 4),
        cost=Cost(None, "m"),
    )
    async with connect() as store:
        await store.write(change)
    async with connect() as store:
        assert await store.session("s") == change.stored
        assert await store.events("s") == change.events
        assert await store.session("other") is None


@pytest.mark.parametrize("version", [1, 3])
async def test_a_session_is_saved_only_on_top_of_the_version_before(store, version):
    await store.write(save("s", 1, [0]))
    with pytest.raises(StaleWriteError):
        await store.write(save("s", version, [1]))
    assert len(await store.events("s")) == 1


async def test_a_stale_write_leaves_nothing_and_spares_its_neighbours(store):
    outcomes = await asyncio.gather(
        store.write(save("a", 1, [0])),
        store.write(Put("n", "lost", 1, text="lost"), Enqueue("q", "l", 1), save("a", 1, [0])),
        store.write(save("a", 2, [1])),
        return_exceptions=True,
    )
    assert [type(outcome) for outcome in outcomes] == [type(None), StaleWriteError, type(None)]
    assert await store.get("n", "lost") is None
    assert await store.heads("q") == await store.search("n", "lost") == []
    assert [event.index for event in await store.events("a")] == [0, 1]


@pytest.mark.parametrize("bad", [Put("n", "k", object()), Put("n", "\ud800", 1), Put("n", "k", "\ud800")])
async def test_an_unstorable_value_fails_alone(store, bad):
    outcomes = await asyncio.gather(store.write(bad), store.write(Put("n", "good", 1)), return_exceptions=True)
    assert isinstance(outcomes[0], InvalidError)
    assert keys(await store.records("n")) == ["good"]


async def test_a_write_is_a_snapshot_and_outlives_cancelling_and_closing(connect):
    async with connect() as store:
        value = [1]
        store.write(Put("n", "k", value)).cancel()
        value.append(2)
    with pytest.raises(UnavailableError):
        await store.write(Put("n", "late", 1))
    async with connect() as store:
        assert (await store.get("n", "k")).value == [1]


async def test_a_long_log_comes_in_pages_from_any_index(store):
    await asyncio.gather(*(store.write(save("s", n + 1, [n * 10, n * 10 + 1], text="x" * 50_000)) for n in range(40)))
    assert 0 < len(await store.events("s")) < 80
    assert len(await whole_log(store, "s")) == 80
    assert [event.index for event in await whole_log(store, "s", 381)] == [381, 390, 391]
    assert [event.index for event in await store.events("s", 385)] == [390, 391]
    assert await store.events("s", 10**30) == []


async def test_listing(store):
    await store.write(
        save("a", updated_at="1", title="Große 100% plan"),
        save("b", updated_at="2", principal="bob", status="queued"),
        save("c", updated_at="2", status="parked"),
        save("d", updated_at="3", root_id="a", holder="p"),
    )
    assert ids(await store.sessions(limit=9)) == ["c", "b", "a"]
    assert ids(await store.sessions(limit=1, before=("2", "c"))) == ["b"]
    assert ids(await store.sessions(limit=9, principal="ann")) == ["c", "a"]
    assert ids(await store.sessions(limit=9, principal="")) == []
    assert (
        ids(await store.sessions(limit=9, search="GROSSE")) == ids(await store.sessions(limit=9, search="%")) == ["a"]
    )
    assert ids(await store.held_sessions()) == ["b", "d"]


async def test_deleting_a_session_takes_all_that_carries_its_id(store):
    for name, root in (("top", None), ("child", "top"), ("other", None)):
        await store.write(
            save(name, 1, [0], root_id=root),
            Put("n", name, 1, session_id=name, text="word", blob=b"b"),
            Enqueue("q", "lane", name, session_id=name),
        )
    with pytest.raises(StaleWriteError):
        await store.write(DeleteSession("top", 2))
    await store.write(DeleteSession("top", 1))
    for name in ("top", "child"):
        assert (await store.session(name), await store.events(name), await store.blob("n", name)) == (None, [], None)
    assert keys(await store.records("n")) == keys(await store.search("n", "word")) == ["other"]
    assert [item.value for item in await store.heads("q")] == ["other"]
    with pytest.raises(StaleWriteError):
        await store.write(save("top", 2, [1]))


async def test_a_version_never_comes_back(store):
    await store.write(Put("n", "k", "first", expect=ABSENT))
    first = await store.get("n", "k")
    await store.write(Delete("n", "k", first.version))
    await store.write(Put("n", "k", "second", expect=ABSENT))
    with pytest.raises(StaleWriteError):
        await store.write(Put("n", "k", "third", expect=first.version))


async def test_an_expired_record_is_absent(store):
    await store.write(*(Put("n", f"k{n}", 1, expires=time.time() - 1, text="word", blob=b"b") for n in range(600)))
    await store.write(Put("n", "later", 1, expires=time.time() + 999))
    assert (await store.get("n", "k0"), await store.blob("n", "k0")) == (None, None)
    assert await store.search("n", "word") == []
    await store.write(Put("n", "k0", 2, expect=ABSENT))
    await store.tidy()
    assert keys(await store.records("n")) == ["k0", "later"]


async def test_search_ranks_within_one_namespace(store):
    await store.write(
        Put("n", "one", 1, text="She deploys on Fridays"),
        Put("n", "both", 1, text="The café deploy failed"),
        Put("n", "none", 1, text="Lunch"),
        Put("n", "hindi", 1, text="मुझे हिन्दी पसंद है"),
        Put("n2", "theirs", 1, text="cafe deploy"),
    )
    assert keys(await store.search("n", "CAFE deploying")) == ["both", "one"]
    assert keys(await store.search("n", "cafe deploy", limit=1)) == ["both"]
    assert keys(await store.search("n", "हिन्दी")) == ["hindi"]
    assert keys(await store.search("n", 'lunch" NOT (scope: * \0 \ud800')) == ["none"]
    assert await store.search("n", " ?! ") == []
    await store.write(Put("n", "none", 2))
    assert await store.search("n", "lunch") == []


async def test_a_parked_item_holds_up_nothing_and_can_be_retried(store):
    await store.write(Enqueue("q", "a", 1, due=5), Enqueue("q", "a", 2), Enqueue("q", "b", 3, due=1))
    other, first = await store.heads("q")
    assert (other.value, first.value) == (3, 1)
    await store.write(Postpone(first.id, None, "broken"), Dequeue(other.id))
    assert [item.value for item in await store.heads("q")] == [2]
    assert [(item.value, item.attempts, item.error) for item in await store.parked("q")] == [(1, 1, "broken")]
    assert await store.queue_stats("q") == QueueStats(waiting=1, parked=1)
    await store.write(Postpone(first.id, 0))
    assert [item.value for item in await store.heads("q")] == [1]


async def test_waiting_for_a_queue(store):
    await store.write(Enqueue("q", "l", 1))
    await asyncio.wait_for(store.enqueued("q", 999), 30)
    waiting = asyncio.create_task(store.enqueued("q", 999))
    await store.write(Enqueue("other", "l", 1))
    await store.enqueued("idle", 0.01)
    assert not waiting.done()
    await store.write(Enqueue("q", "l", 2))
    await asyncio.wait_for(waiting, 30)


async def test_the_lease_and_liveness_end_with_the_store(connect, store):
    async with connect() as other:
        name = other.process
        assert name == other.process != store.process
        assert [await store.is_alive(name), await other.is_alive(name)] == [True, True]
        assert [await other.try_lease(), await other.try_lease(), await store.try_lease()] == [True, True, False]
    assert not await store.is_alive(name)
    assert not await store.is_alive("nobody")
    assert await store.try_lease()


async def test_two_stores_lose_no_update(connect, store):
    async def count(through):
        for _ in range(15):
            while True:
                found = await through.get("n", "count")
                try:
                    await through.write(Put("n", "count", found.value + 1, expect=found.version))
                    break
                except StaleWriteError:
                    pass

    await store.write(Put("n", "count", 0))
    async with connect() as other:
        await asyncio.gather(count(store), count(other), count(other))
    assert (await store.get("n", "count")).value == 45
