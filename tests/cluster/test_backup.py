"""What needs no peer: backups, and mistakes in the options."""

import httpx
import pytest

from bdk.errors import BdkError
from bdk.store import Put
from bdk.testing import ScriptedModel, run, serve, write_project
from bdk_cluster.snapshots import back_up
from bdk_runtime.sqlite.store import open_store
from tests.cluster.notebook import AGENT, respond, say, tool


def test_a_backup_of_a_running_server_can_be_served(tmp_path):
    project, backup = write_project(tmp_path / "notes", AGENT), tmp_path / "backup"
    with ScriptedModel(respond).serve() as model:
        with serve(project, env=model.env) as server:
            session_id, events = say(server, "hello", workspaceFiles={"a.txt": "one"})
            assert "in use" in run("state", "copy", project, "postgresql://127.0.0.1/none").stderr
            assert "would-apply" in run("state", "backup", project, backup, "--dry-run").stdout
            assert not backup.exists()
            assert run("state", "backup", project, backup, "--json").json == {"folders": [str(backup)]}
            assert "not empty" in run("state", "backup", project, backup).stderr
        assert backup.stat().st_mode & 0o077 == 0
        with serve(project, "--state-root", backup, env=model.env) as server:
            assert httpx.get(f"{server.url}/v1/session/{session_id}/events?format=json").json()["events"] == events
            assert tool(server, session_id, "files") == {"a.txt": "one"}


@pytest.mark.parametrize("kept", [100, -4096], ids=["all", "one page"])
async def test_damaged_state_gives_no_backup(tmp_path, kept):
    async with open_store(f"sqlite://{tmp_path / 'state'}") as store:
        await store.write(*(Put("n", str(number), "x" * 100) for number in range(200)))
    file = tmp_path / "state/state.db"
    file.write_bytes(file.read_bytes()[:kept].ljust(file.stat().st_size, b"\xff"))
    with pytest.raises(BdkError, match="is damaged"):
        back_up(tmp_path / "state", tmp_path / "backup")
    assert [path.name for path in tmp_path.iterdir()] == ["state"]


@pytest.mark.parametrize(
    ("args", "remedy"),
    [
        (["--temporal", "127.0.0.1:7233"], "--store"),
        (["--store", "host=127.0.0.1 password=hunter22"], "must be a URL"),
        (["--store", "postgresql://me:hunter22/x@127.0.0.1/db"], "percent-encode"),
    ],
)
def test_a_bad_option_is_explained_without_the_password(tmp_path, args, remedy):
    outcome = run("serve", "--dir", write_project(tmp_path, AGENT), "--port", "0", *args)
    assert remedy in outcome.stderr
    assert "hunter22" not in outcome.stderr
