"""The scaffold, and what `plugins` and `update` refuse. tests/packaging has the real installs."""

import hmac
import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest

from bdk.errors import BdkError
from bdk.testing import ScriptedModel, run, serve, write_project
from bdk_projects.upkeep import daily, packs
from bdk_projects.upkeep.installation import Installation
from bdk_projects.upkeep.sources import Source
from tests.manual import ROOT, blocks, files

FROM_GIT = Installation("pip", Path("/venv"), Source("git", "https://example.com/bdk", "main", "abc1234"))


@pytest.fixture(scope="module")
def with_pack(tmp_path_factory):
    """The tutorial's pack, with its check, as if it were installed."""
    folder = tmp_path_factory.mktemp("pack")
    pack = Path(run("plugins", "new", "acme", "--json", cwd=folder).json["directory"])
    plugin = (pack / "src/bdk_acme/plugin.py").read_text().replace("ChannelSpec,", "ChannelSpec, CheckSpec,", 1)
    added = {
        "src/bdk_acme/plugin.py": plugin + blocks("writing-a-pack.md", "python")[1],
        "src/bdk_acme-1.dist-info/METADATA": "Name: bdk-acme\nVersion: 1\n",
        "src/bdk_acme-1.dist-info/entry_points.txt": "[bdk]\nacme = bdk_acme.plugin\n",
    }
    return {"PYTHONPATH": str(write_project(pack, added | files("writing-a-pack.md")) / "src")}


def test_the_scaffolded_router_channel_and_check_work(with_pack, tmp_path):
    channel = "from bdk_acme.channel import AcmeChannel\n\nchannel = AcmeChannel()\n"
    write_project(tmp_path, {"bot/instructions.md": "Help.", "bot/channels/acme.py": channel})
    assert "no cost limit" in run("validate", cwd=tmp_path, env=with_pack).stdout
    replies = queue.Queue()

    class Service(BaseHTTPRequestHandler):
        def do_POST(self):
            replies.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Service) as service, ScriptedModel(["Hi."]).serve() as model:
        threading.Thread(target=service.handle_request, daemon=True).start()
        env = {"ACME_SECRET": "s", "ACME_REPLY_URL": f"http://127.0.0.1:{service.server_port}", "BDK_MODEL": "openai/x"}
        with serve(tmp_path, "--bearer-token", "t" * 32, env=env | with_pack | model.env) as server:
            assert httpx.get(f"{server.url}/v1/acme").status_code == 401
            greeting = httpx.get(f"{server.url}/v1/acme", headers={"Authorization": "Bearer " + "t" * 32})
            assert greeting.json()["text"] == "Hello, World!"
            body = b'{"id": "1", "thread": "a", "text": "Hello"}'
            signature = {"X-Signature": hmac.digest(b"s", body, "sha256").hex()}
            httpx.post(f"{server.url}/v1/channels/acme", content=body, headers=signature).raise_for_status()
            assert replies.get(timeout=60) == {"thread": "a", "text": "Hi."}


@pytest.mark.parametrize(("name", "cause"), [("../up", "cannot name"), ("serve", "already has"), ("old", "exists")])
def test_new_refuses(name, cause, tmp_path):
    write_project(tmp_path, {"bdk-old/README.md": "mine"})
    assert cause in run("plugins", "new", name, cwd=tmp_path).stderr
    assert len(list(tmp_path.rglob("*"))) == 2


def test_no_bundled_name_is_left_to_an_index():
    assert {f"bdk-{each.parent.name}" for each in ROOT.glob("plugins/*/pyproject.toml")} <= set(packs.BUNDLED)
    expected = "bdk-slack @ git+https://example.com/bdk@abc1234#subdirectory=plugins/slack"
    assert packs.requirement_for("BDK_Slack>=0.1", FROM_GIT) == expected
    assert packs.requirement_for("slack", FROM_GIT) == expected
    assert packs.requirement_for("acp[routes]", FROM_GIT).startswith("bdk-acp[routes] @ git+")
    with pytest.raises(BdkError, match="on no index"):
        packs.requirement_for("bdk-slack", Installation("pip", Path("/venv"), None))


@pytest.mark.parametrize("text", ["bdk", "BDK_core", "core", "--index-url=x", "./absent", "", "here"])
def test_install_refuses(text, tmp_path, monkeypatch):
    monkeypatch.chdir(write_project(tmp_path, {"here/pyproject.toml": ""}))
    with pytest.raises(BdkError):
        packs.requirement_for(text, FROM_GIT)


@pytest.mark.parametrize(("name", "cause"), [("core", "bdk itself"), ("runtime", "needed by"), ("httpx", "No pack")])
def test_uninstall_refuses(name, cause):
    with pytest.raises(BdkError, match=cause):
        packs.removable([name])


def test_a_checkout_is_told_how_to_update():
    done = run("update", "--json").json
    assert (done["updated"], done["method"], "git pull" in done["message"]) == (False, "checkout", True)


@pytest.mark.parametrize(
    ("env", "checks"),
    [
        ({}, 1),
        ({"CI": "0", "NO_UPDATE_NOTIFIER": ""}, 1),
        ({"BDK_NO_UPDATE_CHECK": "0", "CI": "false"}, 0),
        ({"AGENT_SERVE_NO_UPDATE_CHECK": "1"}, 0),
        ({"NO_UPDATE_NOTIFIER": "1"}, 0),
    ],
)
def test_the_check_starts_once_a_day_unless_it_is_off(env, checks, tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(daily, "_start_check", lambda: started.append(1))
    for name, value in {"CI": "", "NO_UPDATE_NOTIFIER": "", "BDK_CONFIG_DIR": str(tmp_path), **env}.items():
        monkeypatch.setenv(name, value)
    assert [daily.notice(), daily.notice(), len(started)] == [None, None, checks]
