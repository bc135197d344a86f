import json

import httpx
import pytest

from bdk.store import Enqueue, Postpone, Put
from bdk.testing import Gate, Reply, ScriptedModel, run, serve, write_project
from bdk_cluster.postgres.store import open_store
from bdk_runtime.sqlite.store import open_store as open_sqlite
from tests import manual
from tests.cluster.notebook import AGENT, respond, say, tool
from tests.cluster.peers import PASSWORD

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def model():
    with ScriptedModel(respond).serve() as served:
        yield served


def test_files_follow_a_session_and_its_text_stays_out_of_temporal(tmp_path, url, temporal):
    project = write_project(tmp_path / "notes", AGENT | {"bot/sandbox/workspace/seed.txt": "seed"})
    args = ("--store", url, "--temporal", temporal.address, "--state-root")
    with (
        ScriptedModel([Reply("Noted.", delay=2)]).serve() as model,  # Long enough to get a workflow.
        serve(project, *args, tmp_path / "a", env=model.env) as a,
        serve(project, *args, tmp_path / "b", env=model.env) as b,
    ):
        session_id, _ = say(a, "a private matter", workspaceFiles={"a.txt": "one"})
        tool(a, session_id, "move", old="seed.txt", new="sub/b.txt")
        assert tool(b, session_id, "files") == {"a.txt": "one", "sub/b.txt": "seed"}
        tool(b, session_id, "move", old="a.txt", new="c.txt")
        assert tool(a, session_id, "files") == {"c.txt": "one", "sub/b.txt": "seed"}
    history = b"".join(file.read_bytes() for file in temporal.folder.glob("db*"))
    assert b"bdk.session" in history
    assert session_id.encode() in history
    assert [secret for secret in ("a private matter", "Noted.", PASSWORD) if secret.encode() in history] == []


def test_a_turn_is_followed_live_on_one_replica_and_outlives_the_draining_of_another(tmp_path, url, temporal):
    project, gate = write_project(tmp_path / "draining", AGENT), Gate()
    with ScriptedModel([Reply("word", gate=gate), Reply("Done.")]).serve() as slow:
        env = slow.env | {"BDK_STORE": url, "BDK_TEMPORAL": temporal.address}
        with serve(project, "--grace", "0", env=env) as a, serve(project, "--state-root", tmp_path / "b", env=env) as b:
            session_id = httpx.post(f"{a.url}/v1/session", json={"message": "Go on."}).json()["sessionId"]
            with httpx.stream("GET", f"{b.url}/v1/session/{session_id}/stream?until=idle", timeout=60) as stream:
                events = (json.loads(line) for line in stream.iter_lines() if line)
                assert "word" in next(event for event in events if event["type"] == "message.appended")["data"]["text"]
                a.process.terminate()
                assert [event["data"]["text"] for event in events if event["type"] == "turn.completed"] == ["Done."]
            gate.open()
            assert a.process.wait(60) == 0
            assert "Traceback" not in a.stderr


async def test_state_is_copied_whole_and_once(tmp_path, url, model):
    async def view(store):
        found = await store.records("n"), await store.search("n", "deploying"), await store.blob("n", "k")
        return found, await store.parked("q"), await store.heads("q"), await store.sessions(limit=9, search="HELLO")

    project = write_project(tmp_path / "my-agent", AGENT)
    with serve(project, env=model.env) as server:
        session_id, events = say(server, "hello", workspaceFiles={"a.txt": "one"})
    async with open_sqlite(f"sqlite://{project / '.bdk'}") as store:
        await store.write(Put("n", "k", [1], text="Deploys", blob=b"\0"), Enqueue("q", "l", 1), Enqueue("q", "l", 2))
        await store.write(Postpone((await store.heads("q"))[0].id, None, "broken"))
        before = await view(store)

    assert "would-apply" in run("state", "copy", project, url, "--dry-run").stdout
    backup, copy = (line.split()[1:] for line in manual.blocks("cluster.md", "sh")[1].splitlines())
    assert run(*backup, cwd=tmp_path).returncode == 0
    copied = run(*copy, "--json", cwd=tmp_path, env={"BDK_STORE": url}).json
    assert [(each["agent"], each["sessions"], each["workspaces"]) for each in copied] == [("my-agent", 1, 1)]
    assert "already has state" in run("state", "copy", project, url).stderr

    async with open_store(url, {"agent": "my-agent"}) as store:
        assert await view(store) == before
        await store.write(Enqueue("q", "l", 3))
        assert [item.value for item in await store.lane("q", "l")] == [2, 3]
    with serve(project, "--store", url, "--state-root", tmp_path / "new", env=model.env) as server:
        assert httpx.get(f"{server.url}/v1/session/{session_id}/events?format=json").json()["events"] == events
        assert tool(server, session_id, "files") == {"a.txt": "one"}
        assert say(server, "again")[1][-2]["type"] == "turn.completed"
