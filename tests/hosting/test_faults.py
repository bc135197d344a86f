"""The control plane on a disk that fails, with state that is damaged, and before a client that never reads."""

import asyncio
import contextlib
import shutil
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import aiohttp
import psutil
import pytest
from starlette.responses import StreamingResponse

from bdk.errors import BdkError
from bdk_hosting.plane import alias
from bdk_hosting.plane.database import Database
from bdk_hosting.plane.identities import digest
from bdk_hosting.plane.vault import Vault
from bdk_server.web.ports import address_url, listen
from bdk_server.web.running import HttpServer
from tests.faults.test_disks import IN_OWN_NAMESPACE, assert_refused, fill, mount
from tests.hosting.hooks import announce
from tests.hosting.plane import ControlPlane
from tests.server.support import failure


@contextlib.contextmanager
def no_writes(plane):
    """Statements succeed in memory, and their commit fails."""
    process = psutil.Process(plane.process.pid)
    before = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, before)


def refuse_every_change(plane, user, failing):
    http, release = user.http, {"repo": f"https://localhost:{plane.port}/a.git", "eventRepos": ["acme/shop"]}
    http.post("/v1/deployments/app/secrets", json={"values": {"ONE": "1"}, "create": True}).raise_for_status()
    assert announce(user, "acme/shop", "v1").json()["accepted"] == 1
    before = http.get("/v1/deployments").json()
    with failing:
        answers = [
            http.post("/v1/deployments/app/releases", json=release),
            http.post("/v1/deployments/new/releases", json=release),
            http.post("/v1/deployments/app/secrets", json={"values": {"TWO": "2"}}),
            http.post("/v1/deployments/app/stop"),
            http.delete("/v1/deployments/app"),
            announce(user, "acme/shop", "v2"),
        ]
        assert list(map(failure, answers)) == [(503, "storage_failed")] * len(answers)
        assert http.get("/v1/deployments").json() == before
    assert announce(user, "acme/shop", "v2").json()["accepted"] == 1
    assert http.post("/v1/deployments/app/releases", json=release).json()["aliasToken"]


@pytest.mark.skipif(sys.platform != "linux", reason="It sets another process's limit.")
def test_a_change_that_cannot_be_stored_is_refused_and_leaves_no_trace(plane):
    refuse_every_change(plane, plane.user("unlucky"), no_writes(plane))


def use_a_small_disk(folder):
    @contextlib.contextmanager
    def full():
        filler = fill(disk)
        assert_refused(plane.operate("keys", "create"), "Check that the disk has room")
        yield
        filler.unlink()

    plane = ControlPlane(folder, "--no-sandbox")
    (disk := plane.state).mkdir()
    mount(disk, "size=16m")
    plane.start()
    try:
        refuse_every_change(plane, plane.user("acme"), full())
    finally:
        plane.stop()
    mount(disk, "remount,ro")
    for command in (["keys", "create"], ["serve", "--port", "0", "--no-sandbox"]):
        assert_refused(plane.operate(*command), "that you may write there")
    mount(disk, "remount,rw")
    assert len(plane.operate("keys", "list", "--json").json["keys"]) == 1


@pytest.mark.heavy
def test_a_full_or_read_only_disk_is_named_and_nothing_accepted_is_lost(tmp_path):
    probe = [*IN_OWN_NAMESPACE, "mount", "-t", "tmpfs", "none", tmp_path]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("This system allows no private mounts.")
    command = [*IN_OWN_NAMESPACE, sys.executable, "-m", "tests.hosting.test_faults", tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_damaged_database_is_named_and_left_for_repair(tmp_path):
    plane = ControlPlane(tmp_path)
    Database(plane.state).close()
    file = plane.state / "hosting.db"
    file.write_bytes(damaged := file.read_bytes()[:4096].ljust(file.stat().st_size, b"\xff"))
    for command in (["keys", "list"], ["serve", "--port", "0", "--no-sandbox"]):
        assert_refused(plane.operate(*command), "is damaged")
    assert file.read_bytes() == damaged


def test_a_damaged_secret_is_named_and_can_be_set_again(tmp_path):
    with contextlib.closing(Database(tmp_path)) as database:
        for name in ("A", "B"):
            Vault(database).put("owner", name, "value")
        database.rows("UPDATE vault SET sealed = substr(sealed, 9) WHERE name = 'B'")
        with pytest.raises(BdkError, match="secret is damaged"):
            Vault(database).values("owner")
        Vault(database).put("owner", "B", "again")
        assert Vault(database).values("owner") == {"A": "value", "B": "again"}


def test_a_client_that_never_reads_is_dropped_and_holds_the_agent_back_until_then(monkeypatch):
    sent, ended = [], asyncio.Event()

    async def endless():
        while len(sent) < 2000:
            sent.append(True)
            yield bytes(2**16)
            await asyncio.sleep(0)

    async def agent(*asgi):
        await StreamingResponse(endless())(*asgi)

    @contextlib.contextmanager
    def serving():
        try:
            yield
        finally:
            ended.set()

    async def talk(inner, outer):
        async with aiohttp.ClientSession() as http:
            instance = SimpleNamespace(client=http, token="inner", serving=serving)
            record = SimpleNamespace(token_digest=digest("token"))
            supervisor = SimpleNamespace(record=record, serving=lambda: asyncio.sleep(0, instance))
            plane = SimpleNamespace(fleet=SimpleNamespace(get=lambda team, slug: supervisor))
            async with HttpServer(agent, inner).running(), HttpServer(partial(alias.handle, plane), outer).running():
                with socket.create_connection(outer.getsockname()) as deaf:
                    deaf.sendall(b"GET /a/acme/app/ HTTP/1.1\r\nHost: x\r\nX-Agent-Alias-Token: token\r\n\r\n")
                    await asyncio.wait_for(ended.wait(), 60)

    monkeypatch.setattr("bdk_server.web.running.STALL_SECONDS", 0.2)
    with listen("127.0.0.1", 0) as inner, listen("127.0.0.1", 0) as outer:
        monkeypatch.setattr("bdk_server.workers.proxy.ORIGIN", address_url(inner))
        asyncio.run(talk(inner, outer))
    assert 0 < len(sent) < 2000


if __name__ == "__main__":
    use_a_small_disk(Path(sys.argv[1]))
