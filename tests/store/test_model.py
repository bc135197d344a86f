"""Random groups of writes, checked against dicts and lists. Needs only the fixture `store`."""

import asyncio
import copy
import random

import pytest

from bdk.store import (
    ABSENT,
    Delete,
    DeleteSession,
    Dequeue,
    Enqueue,
    Postpone,
    Put,
    QueueStats,
    SaveSession,
    StaleWriteError,
)
from tests.store.samples import ids, keys, save, whole_log

SESSIONS = {"s1": None, "s2": None, "sub": "s1"}
KEYS = ["a", "a%", "a_", "ab", "B", "b", "é", "\uffff", "😀"]
WORDS = ["red", "green", "blue"]
LANES = ["x", "y", "z"]


class Model:
    """Versions and item ids are the store's choice, so they are `None` here until `check` reads them."""

    def __init__(self):
        self.sessions, self.logs, self.records, self.items = {}, {}, {}, []

    def apply(self, change):
        match change:
            case SaveSession(stored, events):
                name = stored.session.session_id
                self.require(self.version(name) == stored.version - 1)
                self.sessions[name] = stored
                self.logs[name] = [*self.logs.get(name, []), *events]
            case DeleteSession(name, version):
                self.require(name in self.sessions and self.version(name) == version)
                gone = {name} | {other for other in self.sessions if SESSIONS[other] == name}
                self.sessions = {name: kept for name, kept in self.sessions.items() if name not in gone}
                self.logs = {name: kept for name, kept in self.logs.items() if name not in gone}
                self.records = {key: kept for key, kept in self.records.items() if kept["put"].session_id not in gone}
                self.items = [item for item in self.items if item["added"].session_id not in gone]
            case Put() | Delete():
                old = self.records.pop(change.key, {"version": ABSENT})
                self.require(change.expect is None or change.expect == old["version"])
                if isinstance(change, Put) and change.expires != 1:
                    self.records[change.key] = {"put": change, "version": None}
            case Enqueue():
                self.items.append({"added": change, "id": None, "due": change.due, "attempts": 0})
            case Dequeue(item_id):
                self.items = [item for item in self.items if item["id"] != item_id]
            case Postpone(item_id, due):
                for item in self.items:
                    if item["id"] == item_id:
                        item.update(due=due, attempts=item["attempts"] + 1)

    def version(self, name):
        return self.sessions[name].version if name in self.sessions else 0

    def require(self, condition):
        if not condition:
            raise StaleWriteError("stale")


def invent(rng, model, serial, versions):
    name, key = rng.choice(list(SESSIONS)), rng.choice(KEYS)
    version = model.version(name) + rng.choice([0, 0, 0, 0, 1])
    owner = rng.choice([None, name])
    current = model.records.get(key, {}).get("version") or ABSENT
    expect = rng.choice([None, None, current, current, rng.choice([ABSENT, *sorted(versions)])])
    item_id = rng.choice([item["id"] for item in model.items if item["id"]] or [10**9])
    held = rng.choice([{}, {"status": "running", "holder": "p"}])
    indexes = range(serial * 5, serial * 5 + rng.randrange(3))
    saving = save(name, version + 1, indexes, root_id=SESSIONS[name], updated_at=str(rng.randrange(3)), **held)
    text, blob = rng.choice([None, *WORDS]), rng.choice([None, b"", rng.randbytes(4)])
    weights = [5, 1, 6, 2, 4, 2, 3]
    changes = [
        saving,
        DeleteSession(name, version),
        Put("n", key, serial, expect, rng.choice([None, None, 1, 4e9]), owner, text, blob),
        Delete("n", key, expect),
        Enqueue("q", rng.choice(LANES), serial, rng.randrange(3), owner),
        Dequeue(item_id),
        Postpone(item_id, rng.choice([None, 0, 1, 2])),
    ]
    return rng.choices(changes, weights)[0]


async def check_sessions(store, model):
    for name in SESSIONS:
        assert await store.session(name) == model.sessions.get(name)
        assert await whole_log(store, name) == model.logs.get(name, [])
    top = [(stored.session.updated_at, name) for name, stored in model.sessions.items() if not SESSIONS[name]]
    assert ids(await store.sessions(limit=9)) == [name for _, name in sorted(top, reverse=True)]
    assert set(ids(await store.held_sessions())) == {name for name, stored in model.sessions.items() if stored.holder}


async def check_records(store, model, rng, versions):
    found = await store.records("n")
    assert keys(found) == sorted(model.records)
    for record in found:
        expected = model.records[record.key]
        if expected["version"] is None:
            assert record.version not in versions
            versions.add(record.version)
            expected["version"] = record.version
        assert (record.value, record.version) == (expected["put"].value, expected["version"])
        assert await store.blob("n", record.key) == expected["put"].blob
    prefix, after, reverse = rng.choice(["", *KEYS]), rng.choice([None, *KEYS]), rng.random() < 0.5
    wanted = [key for key in sorted(model.records, reverse=reverse) if key.startswith(prefix)]
    wanted = [key for key in wanted if after is None or (key < after if reverse else key > after)]
    assert keys(await store.records("n", prefix, limit=2, after=after, reverse=reverse)) == wanted[:2]
    word = rng.choice(WORDS)
    matching = {key for key, record in model.records.items() if record["put"].text == word}
    assert set(keys(await store.search("n", word))) == matching


async def check_queue(store, model):
    heads = []
    for lane in LANES:
        expected = [item for item in model.items if item["added"].lane == lane and item["due"] is not None]
        for found, item in zip(await store.lane("q", lane, limit=999), expected, strict=True):
            assert (found.value, found.due, found.attempts) == (item["added"].value, item["due"], item["attempts"])
            item["id"] = found.id
        heads += [(item["due"], item["id"]) for item in expected[:1]]
    assert [(item.due, item.id) for item in await store.heads("q")] == sorted(heads)
    parked = [item["id"] for item in model.items if item["due"] is None]
    assert [item.id for item in await store.parked("q")] == parked
    assert await store.queue_stats("q") == QueueStats(len(model.items) - len(parked), len(parked))


@pytest.mark.parametrize("seed", range(4))
async def test_the_store_agrees_with_a_model(store, seed):
    rng, model, versions, serial = random.Random(seed), Model(), set(), 0
    for _ in range(60):
        expected, writes = [], []
        for _ in range(rng.randint(1, 4)):
            changes = [invent(rng, model, serial := serial + 1, versions) for _ in range(rng.randint(1, 3))]
            writes.append(store.write(*changes))
            attempt = copy.copy(model)
            attempt.sessions, attempt.logs, attempt.records = {**model.sessions}, {**model.logs}, {**model.records}
            attempt.items = [{**item} for item in model.items]
            try:
                for change in changes:
                    attempt.apply(change)
                model = attempt
                expected.append(type(None))
            except StaleWriteError:
                expected.append(StaleWriteError)
        assert [type(outcome) for outcome in await asyncio.gather(*writes, return_exceptions=True)] == expected
        if rng.random() < 0.1:
            await store.tidy()
        await check_sessions(store, model)
        await check_records(store, model, rng, versions)
        await check_queue(store, model)
