"""What is particular to the SQLite store: its folder, other processes, and failing disks."""

import asyncio
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing, contextmanager

import pytest

from bdk.errors import BdkError, UnavailableError
from bdk.store import DeleteSession, Enqueue, Put
from bdk_runtime.sqlite import database, schema
from bdk_runtime.sqlite.store import open_store
from tests.store.samples import keys, save

PROGRAM = """
import asyncio, os, sys
from bdk.store import Put
from bdk_runtime.sqlite.store import open_store

async def main():
    print(flush=True)
    input()
    async with open_store("sqlite://" + sys.argv[1]) as store:
{body}

asyncio.run(main())
"""


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@contextmanager
def processes(state, body, count=1):
    """They open the store at the same moment."""
    command = [sys.executable, "-c", PROGRAM.format(body=textwrap.indent(textwrap.dedent(body), " " * 8)), state]
    started = [
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for _ in range(count)
    ]
    try:
        for process in started:
            process.stdout.readline()
        for process in started:
            print(file=process.stdin, flush=True)
        yield started
    finally:
        for process in started:
            process.kill()
            process.communicate()


async def test_the_folder_is_private_and_ignored(store, state):
    await store.write(Put("n", "k", 1))
    assert state.stat().st_mode & 0o777 == 0o700
    assert (state / ".gitignore").read_text() == "*\n"
    assert [file.stat().st_mode & 0o777 for file in state.glob("state.db*")] == [0o600] * 3
    assert not (state / "processes").exists()


async def test_a_folder_with_other_things_in_it_is_not_taken_over(tmp_path):
    folder = tmp_path / "my files #1?%20"
    folder.mkdir()
    folder.chmod(0o755)
    (folder / "notes.txt").touch()
    async with open_store(f"sqlite://{folder}"):
        assert (folder / "state.db").exists()
        assert not (folder / ".gitignore").exists()
        assert folder.stat().st_mode & 0o777 == 0o755


async def test_several_processes_open_a_fresh_state_at_once(connect, state):
    with processes(state, 'for n in range(20): await store.write(Put("n", f"{os.getpid()}-{n}", n))', 4) as started:
        assert [process.wait() for process in started] == [0] * 4
    async with connect() as store:
        assert len(await store.records("n")) == 80


async def test_a_killed_process_loses_its_locks_and_no_acknowledged_write(store, state):
    body = """
    print(store.process, await store.try_lease(), flush=True)
    for n in range(100_000):
        await store.write(Put("a", f"{n:06}", n), Put("b", f"{n:06}", n))
        print(n, flush=True)
    """
    with processes(state, body) as (process,):
        name, leased = process.stdout.readline().split()
        assert (leased, await store.is_alive(name), await store.try_lease()) == ("True", True, False)
        acknowledged = [process.stdout.readline() for _ in range(30)]
        process.kill()
        acknowledged += process.stdout.readlines()
        process.wait()
    await store.tidy()
    assert list((state / "processes").iterdir()) == []
    assert (await store.is_alive(name), await store.try_lease()) == (False, True)
    first, second = await store.records("a", limit=10**6), await store.records("b", limit=10**6)
    assert keys(first) == keys(second)
    assert len(first) >= len(acknowledged)


async def test_a_busy_database_is_waited_for_without_blocking(store, state, monkeypatch):
    with closing(sqlite3.connect(state / "state.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        write = store.write(Put("n", "k", 1))
        await asyncio.sleep(0.02)
        assert (write.done(), await store.get("n", "k")) == (False, None)
        other.execute("COMMIT")
        await write
        other.execute("BEGIN IMMEDIATE")
        monkeypatch.setattr(database, "BUSY_SECONDS", 0.01)
        with pytest.raises(UnavailableError, match="is busy"):
            await store.write(Put("n", "k", 2))


@pytest.mark.parametrize("size", [500_000, 8_000_000], ids=["at commit", "in a statement"])
def test_a_full_disk_is_named_and_the_store_recovers(state, size):
    body = f"""
    import resource
    await store.write(Put("n", "before", 1))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, limits[1]))
    try:
        await store.write(Put("n", "lost", 1, blob=bytes({size})))
    except Exception as error:
        print(type(error).__name__, error)
    print([record.key for record in await store.records("n")])
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    await store.write(Put("n", "later", 1, blob=bytes({size})))
    print([record.key for record in await store.records("n")])
    """
    with processes(state, body) as (process,):
        error, during, after = process.stdout.read().splitlines()
    assert error.startswith(f"UnavailableError Cannot use the state in {state}")
    assert "disk has room" in error
    assert (during, after) == ("['before']", "['before', 'later']")


@pytest.mark.heavy  # It needs bubblewrap.
async def test_a_state_that_cannot_be_written_is_named(connect, state):
    async with connect():
        pass
    program = (
        f"import sys; sys.stderr = sys.stdout\n{PROGRAM.format(body=' ' * 8 + 'await store.write(Put(*chr(97) * 3))')}"
    )
    read_only = ["bwrap", "--ro-bind", "/", "/", sys.executable, "-c", program, state]
    output = subprocess.run(read_only, input="\n", capture_output=True, text=True).stdout
    assert output.splitlines()[-1].startswith(f"bdk.errors.UnavailableError: Cannot use the state in {state}")


async def test_a_file_in_place_of_the_folder_is_named(connect, state):
    state.touch()
    with pytest.raises(UnavailableError, match="Cannot use the state in"):
        await connect().__aenter__()


@pytest.mark.parametrize("kept", [0, 4096], ids=["header", "tables"])
async def test_damage_is_named_and_the_file_is_left_alone(connect, state, kept):
    async with connect() as store:
        await store.write(Put("n", "k", 1))
    file = state / "state.db"
    file.write_bytes(damaged := file.read_bytes()[:kept].ljust(file.stat().st_size, b"?"))

    async def read():
        async with connect() as store:
            await store.get("n", "k")

    with pytest.raises(BdkError, match=r"is damaged .* Restore it"):
        await read()
    assert file.read_bytes() == damaged


@pytest.mark.parametrize(("sound", "changed"), [(b"Pay 100", b"Pay 900"), (b"A value", b"A \xffalue")])
async def test_a_changed_byte_is_named_as_damage(connect, state, sound, changed):
    async with connect() as store:
        await store.write(save("a", 1, [0], text="Pay 100"), Put("n", "k", "A value"))
    file = state / "state.db"
    file.write_bytes(file.read_bytes().replace(sound, changed))
    async with connect() as store:
        with pytest.raises(BdkError, match="is damaged"):
            await asyncio.gather(store.events("a"), store.get("n", "k"))


async def test_migrations_are_atomic_and_newer_state_is_refused(connect, state, monkeypatch):
    async with connect() as store:
        await store.write(Put("n", "k", 1))
    current = schema.MIGRATIONS
    with monkeypatch.context() as newer:
        newer.setattr(database, "MIGRATIONS", [*current, "DELETE FROM records; SELECT nothing_like_this"])
        with pytest.raises(BdkError):
            await connect().__aenter__()
        newer.setattr(database, "MIGRATIONS", [*current, "UPDATE records SET key = 'moved'"])
        async with connect() as store:
            assert keys(await store.records("n")) == ["moved"]
    with pytest.raises(BdkError, match=f"{state} has format {len(current) + 1}, from a newer bdk"):
        await connect().__aenter__()


async def test_a_deleted_session_leaves_no_bytes_behind(store, state):
    await store.write(save("s", 1, [0], text="hush" * 5000, title="hush"), Put("n", "k", "hush", session_id="s"))
    await store.write(save("s", 2, [1], text="hush"), Enqueue("q", "l", "hush", session_id="s"))
    await store.write(DeleteSession("s", 2))
    # In another process, as closing a file here would drop SQLite's locks on it.
    assert subprocess.run(["grep", "-rl", "hush", state], capture_output=True).returncode == 1


async def test_work_does_not_grow_with_the_number_of_sessions(store):
    async def steps():
        counted = []
        store._database._reader.set_progress_handler(lambda: counted.append(1), 1)
        await store.sessions(limit=5)
        await store.sessions(limit=5, before=("00002", "s"))
        await store.sessions(limit=5, principal="rare", before=("9", "s"))
        await store.held_sessions()
        await store.events("s1")
        await store.heads("q", limit=5)
        await store.lane("q", "0", limit=1)
        await store.parked("q")
        await store.records("n", "1", limit=5, reverse=True)
        await store.tidy()
        return len(counted)

    def grow(numbers):
        return store.write(
            *(save(f"s{n}", 1, [0], updated_at=f"{n:05}") for n in numbers),
            *(Enqueue("q", str(n % 500), n) for n in numbers),
            *(Put("n", str(n), n, expires=4e9) for n in numbers),
        )

    await grow(range(20))
    few = await steps()
    await grow(range(20, 2000))
    assert await steps() < few * 1.2


async def test_a_tool_that_reads_the_state_files_loses_no_write(store, state):
    for number in range(2):
        await store.write(Put("n", str(number), 1))
        for file in state.iterdir():
            file.read_bytes()
        with processes(state, 'print(len(await store.records("n")))') as (other,):
            assert other.stdout.read() == f"{number + 1}\n"


async def test_the_last_to_leave_folds_the_log_into_the_database(connect, state):
    async with connect() as store:
        await store.write(Put("n", "k", 1))
    assert {file.name for file in state.iterdir()} == {".gitignore", "state.db"}
