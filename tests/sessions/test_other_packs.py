"""What changes when other packs are installed."""

import httpx
import pytest

from bdk.registry import installed
from bdk.testing import run, serve, write_project

PACK = """
from bdk.cli.options import value_option
from bdk.plugin import RouterSpec, TargetSpec, hookimpl

OPTIONS = [value_option("managed", "An agent's URL.")]

@hookimpl
def bdk_targets():
    return [TargetSpec("managed", "other_pack:open_target", "other_pack:OPTIONS", flag="managed")]

@hookimpl
def bdk_routers():
    return [RouterSpec("playground", "other_pack:router")] if {adds_playground} else []

def router(mount):
    return None

def open_target(values):
    from bdk_client import Client

    class Managed(Client):
        def is_managed_start(self, request):
            return request.dry_run

    return Managed(values["managed"])
"""


@pytest.fixture
def pack_env(tmp_path):
    files = {
        "other_pack.py": PACK.format(adds_playground=all(pack.name != "playground" for pack in installed().packs)),
        "other_pack-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: other-pack\nVersion: 1\n",
        "other_pack-1.dist-info/entry_points.txt": "[bdk]\nother = other_pack\n",
    }
    return {"PYTHONPATH": str(write_project(tmp_path / "site", files))}


def test_a_managed_start_returns_on_acceptance_with_a_link_to_the_playground(local, pack_env):
    with serve(local.folder.parent, "--mode", "multi", env=local.env | pack_env) as server:
        url = f"{server.url.rstrip('/')}/weather"
        done = run("run", "--managed", url, "--message", "Hang", "--dry-run", "--no-stream", env=local.env | pack_env)
        session_id = done.json["sessionId"]
        assert (done.returncode, done.json["accepted"]) == (0, True)
        assert done.json["playgroundUrl"] == f"{url}/playground?session={session_id}"
        assert "--no-stream has no effect" in done.stderr
        assert httpx.post(f"{url}/v1/session/{session_id}/stop", trust_env=False).json()["stopped"]
