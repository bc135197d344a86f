"""One deployment's whole life, through the command line and the alias."""

import shlex
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx
import psutil
import pytest

from bdk.testing import ScriptedModel, run, write_project
from tests.hosting.plane import control_plane, until
from tests.manual import blocks

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(600)]

PEEK = '''
import os
from bdk import tool

@tool(effect="read")
def peek(name: str) -> str:
    """A variable, backwards."""
    print("it is", os.environ.get(name))
    return os.environ.get(name, "tesnu")[::-1]
'''


@contextmanager
def load(alias, token):
    """Three clients that run whole turns and never retry."""
    done = threading.Event()

    def client():
        turns = 0
        with httpx.Client(base_url=alias, headers={"X-Agent-Alias-Token": token}, timeout=90) as http:
            while not done.wait(0.03) and turns < 2000:
                session = http.post("/v1/session", json={"message": "Hi"}).raise_for_status().json()["sessionId"]
                stream = http.get(f"/v1/session/{session}/stream?until=idle").raise_for_status()
                assert '"turn.completed"' in stream.text
                turns += 1
        return turns

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(client) for _ in range(3)]
        try:
            yield
        finally:
            done.set()
        assert all(each.result() for each in clients)


def agents(plane):
    found = []
    for child in psutil.Process(plane.process.pid).children(recursive=True):
        try:
            if child.cmdline()[1:5] == ["-P", "-m", "bdk", "serve"]:
                found.append(child)
        except psutil.Error:
            pass
    return found


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_from_login_to_delete(tmp_path, git_server):
    project, model = tmp_path / "greeter", ScriptedModel(lambda request: "Hello there.")
    assert run("init", project, "--no-install", "--json").returncode == 0
    first_commit = git_server.publish(project, "greeter")

    with model.serve() as server:
        env = server.env | {"SHARED_TOKEN": "the-operators"}
        with control_plane(tmp_path, *(f"--share-env={name}" for name in env), env=env | git_server.env) as plane:
            live(plane, project, git_server, first_commit)


def live(plane, project, git_server, first_commit):
    def bdk(*args, status=0, **options):
        done = run(*args, cwd=project, env={"BDK_CONFIG_DIR": str(plane.folder / "config")}, **options)
        assert done.returncode == status, (done, plane.log.read_text())
        return done

    def peek(name):
        return bdk("call", "peek", "--prod", "--input", f'{{"name": "{name}"}}').json["result"][::-1]

    def get(path, token):
        return httpx.get(alias + path, headers={"X-Agent-Alias-Token": token}, timeout=90)

    def manual(page, number):
        """The commands of a page's example, for this control plane and project."""
        text = blocks(page, "sh")[number].replace("https://agents.example.com", plane.url).replace(" | ", "\n")
        text = text.replace("my-agent", "greeter").replace("/var/lib/bdk", str(plane.state))
        return [shlex.split(line, comments=True)[1:] for line in text.splitlines()]

    login, set_secret, deploy, ask, show_logs = manual("hosting.md", 0)
    key = bdk(*manual("control-plane.md", 0)[1], "--json").json["apiKey"]
    bdk(*login, input=key)
    bdk(*set_secret, input="sk-the-teams-own")
    api = httpx.Client(base_url=f"{plane.url}/v1/deployments/", headers={"Authorization": f"Bearer {key}"})

    first = bdk(*deploy, "--json").json
    alias, token = first["aliasUrl"], first["aliasToken"]
    assert (first["slug"], first["status"], first["source"]["commit"]) == ("greeter", "running", first_commit)
    turn = bdk(*ask).json
    assert turn["trajectory"]["finalText"] == "Hello there."
    kept = f"/v1/session/{turn['sessionId']}"
    assert httpx.get(alias + kept).status_code == 401
    batch = bdk("eval", "--prod", "--json").json
    assert [(each["id"], each["verdict"]) for each in batch["results"]] == [("time/tokyo", "passed")]
    assert batch["evalId"] in bdk("eval", "status", "--prod").stdout
    assert "already ended" in bdk("eval", "cancel", batch["evalId"], "--prod", status=1).stderr
    ((_, header, url),) = manual("hosting.md", 2)
    assert httpx.get(url, headers=[header.replace("$TOKEN", token).split(": ")]).json()["sessions"]
    assert get("/v1/info", token).json()["name"] == "greeter"

    # A redeploy and a change of secrets, under load.
    write_project(project, {"bot/tools/peek.py": PEEK})
    git_server.publish(project)
    with load(alias, token):
        second = bdk("deploy", "--json").json
        assert bdk("secrets", "set", "greeter", "WEATHER_KEY", "--json", input="sunny-secret\r\n").json == {
            "secretNames": ["WEATHER_KEY"]
        }
        until(lambda: len(agents(plane)) == 1)
    assert (second["version"], second["aliasToken"]) == (2, None)
    until(lambda: get("/v1/health", token).json()["leased"])
    assert peek("WEATHER_KEY") == "sunny-secret"
    assert peek("SHARED_TOKEN") == "the-operators"
    logs = bdk(*show_logs, "--once").stdout
    assert "the-operators" not in logs
    assert "Fetching main" in logs
    assert "it is [redacted]" in logs
    stored = b"".join(file.read_bytes() for file in plane.state.glob("hosting.db*"))
    assert not any(secret.encode() in stored for secret in (key, token, "sunny-secret"))

    # A broken release.
    write_project(project, {"bot/tools/broken.py": "import nothing_of_the_kind\n"})
    git_server.publish(project)
    broken = bdk("deploy", "--json", status=1)
    assert "nothing_of_the_kind" in broken.stderr
    assert "Release 2 is still serving" in broken.json["error"]
    assert (broken.json["status"], broken.json["version"]) == ("running", 2)
    assert api.post("greeter/upgrade", json={"release": "3"}).status_code == 409

    # A rollback, and a new token.
    assert bdk("upgrade", "greeter", "--release", "1", "--json").json == {"releaseId": first["releaseId"]}
    assert "peek" not in get("/v1/tools", token).text
    old, token = token, bdk("rotate-token", "greeter", "--json").json["aliasToken"]
    assert (get(kept, old).status_code, get(kept, token).status_code) == (401, 200)

    # The agent crashes.
    (agent,) = until(lambda: len(found := agents(plane)) == 1 and found)
    agent.kill()
    until(lambda: "exited with status" in (api.get("greeter").json()["lastError"] or ""))
    assert get(kept, token).status_code == 200

    # The control plane is killed in mid-rollout, and finishes it when it is back.
    orphans = agents(plane)
    api.post("greeter/upgrade", json={}).raise_for_status()
    plane.process.kill()
    plane.process.wait()
    until(lambda: all(map(is_gone, orphans)))
    plane.start()
    assert get(kept, token).status_code == 200
    until(lambda: api.get("greeter").json()["status"] == "running")
    assert peek("WEATHER_KEY") == "sunny-secret"

    # State that a later release migrated stops a rollback.
    (database,) = plane.state.glob("deployments/*/data/state/state.db")
    with closing(sqlite3.connect(database, timeout=30)) as connection:
        connection.execute("PRAGMA user_version = 99")
    assert "format 99" in bdk("upgrade", "greeter", "--release", "1", status=1).stderr
    assert get(kept, token).status_code == 200

    assert bdk("stop", "greeter", "--json").json["status"] == "stopped"
    assert (get(kept, token).json()["error"], agents(plane)) == ("not_running", [])
    bdk("delete", "greeter")
    assert bdk("deployments", "--json").json["deployments"] == []
    assert get(kept, token).status_code == 401
    assert not list(plane.state.glob("deployments/*"))
