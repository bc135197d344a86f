"""A full, read-only or damaged state folder, through the command line and HTTP."""

import asyncio
import errno
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from bdk.errors import BdkError
from bdk.testing import Gate, Reply, ScriptedModel, run, serve, write_project
from bdk_client import Client
from tests.server.support import AGENT, eventually, failure

IN_OWN_NAMESPACE = ["unshare", "--map-root-user", "--mount"]


def mount(folder, options):
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "none", folder], check=True)


def fill(disk):
    with (disk / "filler").open("ab", buffering=0) as filler, pytest.raises(OSError, match="No space") as caught:
        filler.writelines(bytes(4096) for _ in range(10_000))
    assert caught.value.errno == errno.ENOSPC
    return disk / "filler"


def assert_refused(done, cause):
    assert (done.returncode, done.stdout) == (1, ""), done
    assert cause in done.stderr.splitlines()[-1], done
    assert "Traceback" not in done.stderr


def use_a_small_disk(folder):
    project, disk, gate = write_project(folder / "agent", AGENT), folder / "disk", Gate()
    disk.mkdir()
    mount(disk, "size=4m")
    state = ["--state-root", disk / "state"]
    with ScriptedModel(lambda _: Reply("Kept.", gate=gate)).serve() as model:
        filler = fill(disk)
        assert_refused(run("run", "--message", "Hi", *state, cwd=project, env=model.env), "No space left")
        filler.unlink()

        with serve(project, *state, env=model.env) as server, httpx.Client(base_url=server.url, timeout=60) as http:
            assert (disk / "state/.gitignore").read_text() == "*\n"
            session_id = http.post("/v1/session", json={"message": "Accepted"}).json()["sessionId"]
            gate.wait_reached()
            fill(disk)
            gate.open()
            eventually(lambda: "Cannot store session" in server.stderr)
            assert failure(http.post("/v1/session", json={"message": "Refused"})) == (503, "storage_failed")
            eventually(lambda: http.get("/v1/health").json()["status"] == "degraded")
            filler.unlink()
            assert '"turn.completed"' in http.get(f"/v1/session/{session_id}/stream?until=idle").text
            assert [each["sessionId"] for each in http.get("/v1/sessions").json()["sessions"]] == [session_id]
            eventually(lambda: http.get("/v1/health").json()["status"] == "ok")

        fill(disk)
        saving = run("run", "--message", "Hi", "--events", disk / "trace", cwd=project, env=model.env)
        assert_refused(saving, f"No space left on device: {disk}/trace")
        filler.unlink()

        mount(disk, "remount,ro")
        for command in (["run", "--message", "Hi"], ["serve", "--port", "0"]):
            assert_refused(run(*command, *state, cwd=project, env=model.env), "that you may write there")
        mount(disk, "remount,rw")
        again = run("run", "--message", "Again", "--session", session_id, *state, cwd=project, env=model.env)
        assert again.returncode == 0
        assert [each["content"] for each in model.bodies[-1]["messages"][1:]] == ["Accepted", "Kept.", "Again"]


@pytest.mark.heavy
def test_a_full_or_read_only_disk_is_named_and_nothing_accepted_is_lost(tmp_path):
    probe = [*IN_OWN_NAMESPACE, "mount", "-t", "tmpfs", "none", tmp_path]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("This system allows no private mounts.")
    command = [*IN_OWN_NAMESPACE, sys.executable, "-m", "tests.faults.test_disks", tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.heavy
def test_a_damaged_database_is_named_and_left_for_repair(tmp_path):
    write_project(tmp_path, AGENT)
    database = tmp_path / ".bdk/state.db"
    with ScriptedModel(["Hello."]).serve() as model:
        assert run("run", "--message", "Hi", cwd=tmp_path, env=model.env).returncode == 0
        database.write_bytes(damaged := database.read_bytes()[:4096].ljust(database.stat().st_size, b"\xff"))
        for command in (["run", "--message", "Hi"], ["serve", "--port", "0"]):
            assert_refused(run(*command, cwd=tmp_path, env=model.env), "is damaged")
    assert database.read_bytes() == damaged


def test_a_server_names_a_damaged_log_and_never_passes_it_off_as_empty(tmp_path):
    write_project(tmp_path, AGENT)
    with ScriptedModel(["Hello."]).serve() as model:
        session_id = json.loads(run("run", "--message", "Hi", cwd=tmp_path, env=model.env).stdout)["sessionId"]
        with closing(sqlite3.connect(tmp_path / ".bdk/state.db")) as db, db:
            db.execute("UPDATE chunks SET crc32 = 1")
        with serve(tmp_path, env=model.env) as server:
            assert_refused(run("session", session_id, "--url", server.url, cwd=tmp_path), "is damaged")

            async def follow():
                async with Client(server.url) as agent:
                    return [event async for event in agent.stream(session_id, until_idle=True)]

            with pytest.raises(BdkError, match="is damaged"):
                asyncio.run(follow())


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_server_whose_state_is_deleted_accepts_nothing_that_it_would_lose(tmp_path, is_replaced):
    write_project(tmp_path, AGENT)
    with ScriptedModel(["Hello."]).serve() as model, serve(tmp_path, env=model.env) as server:
        shutil.rmtree(tmp_path / ".bdk")
        if is_replaced:
            assert run("run", "--message", "Hi", cwd=tmp_path, env=model.env).returncode == 0
        refused = httpx.post(f"{server.url}/v1/session", json={"message": "Keep this"})
        assert (failure(refused), "was deleted" in refused.text) == ((503, "storage_failed"), True)
        eventually(lambda: httpx.get(f"{server.url}/v1/health").json()["status"] == "degraded")


if __name__ == "__main__":
    use_a_small_disk(Path(sys.argv[1]))
