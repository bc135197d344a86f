"""The hub's own client, against a stand-in for the hub on loopback."""

import asyncio
import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from bdk.errors import BdkError
from bdk_local.download import model_folder
from bdk_local.model import open_model
from tests.local.tiny import tiny_model, write_tiny_model
from tests.loopback import Loopback

REPOS = {
    "acme/tiny": tiny_model() | {"pytorch_model.bin": b"x", "onnx/model.safetensors": b"x"},
    "acme/stalled": tiny_model(),
    "acme/other-format": {"model.gguf": b"x"},
}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(f"{self.command} {self.path}")
        owner, name, kind, _, *file = self.path.split("?")[0].removeprefix("/api/models")[1:].split("/")
        files = REPOS.get(f"{owner}/{name}")
        if files is None:
            self.answer(404, b"", {"X-Error-Code": "RepoNotFound"})
        elif kind == "tree":
            tree = [{"type": "file", "path": path, "size": len(data), "oid": "0"} for path, data in files.items()]
            self.answer(200, json.dumps(tree).encode(), {})
        else:
            data = files["/".join(file)]
            self.answer(200, data, {"X-Repo-Commit": "a" * 40, "ETag": f'"{hashlib.sha256(data).hexdigest()}"'})

    do_HEAD = do_GET  # noqa: N815

    def answer(self, status, body, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        if (self.command, self.path) == ("GET", "/acme/stalled/resolve/main/model.safetensors"):
            self.server.stalled.set()
            self.rfile.read()
            return
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *args):
        pass


@pytest.fixture
def hub():
    with Loopback(Hub) as server:
        server.requests = []
        server.stalled = threading.Event()
        yield server


@pytest.fixture
def download(hub, tmp_path):
    def download(name, **env):
        env |= {"PATH": os.defpath, "HOME": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}
        command = [sys.executable, "-m", "bdk_local.download", name]
        return subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)

    return download


def test_announces_the_size_fetches_one_format_and_then_needs_no_network(download, hub, tmp_path):
    first = download("acme/tiny")
    lines = first.stderr.splitlines()
    assert lines[0] == f"Downloading acme/tiny (0.3 MB) to {tmp_path}/.cache/huggingface/hub. This happens once."
    assert lines[-1] == "  100% of 0.3 MB"
    folder = Path(first.stdout.strip())
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == tiny_model()

    hub.requests.clear()
    second = download("acme/tiny")
    assert (second.stdout, second.stderr, hub.requests) == (first.stdout, "", [])

    (folder / "model.safetensors").resolve().unlink()
    assert download("acme/tiny").stdout == first.stdout
    assert [request for request in hub.requests if request.startswith("GET /acme")] == [
        "GET /acme/tiny/resolve/main/model.safetensors"
    ]


@pytest.mark.parametrize(
    ("name", "env", "cause"),
    [
        ("acme/absent", {}, "The hub has no model 'acme/absent'"),
        ("acme/other-format", {}, "safetensors format"),
        ("acme/tiny", {"HF_HUB_OFFLINE": "1"}, "offline mode"),
    ],
)
def test_a_failure_is_one_line(download, name, env, cause):
    result = download(name, **env)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    ("source", "cause"),
    [("./absent", "does not exist"), ("a/b/c", "nor a hub name"), ("", "neither a folder")],
)
def test_a_bad_source(source, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BdkError, match=cause):
        model_folder(source, print)


def test_a_folder_needs_every_shard(tmp_path):
    index = {"weight_map": {"a": "model.safetensors", "b": "model-2.safetensors"}}
    (write_tiny_model(tmp_path) / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(BdkError, match=r"has no model-2\.safetensors"):
        model_folder(str(tmp_path), print)


async def test_an_abandoned_download_leaves_no_partial_file(hub, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    model = open_model("local/acme/stalled")
    warming = asyncio.create_task(model.warm())
    assert await asyncio.to_thread(hub.stalled.wait, 60)
    assert list(tmp_path.rglob("*.incomplete"))
    warming.cancel()
    await model.aclose()
    assert not list(tmp_path.rglob("*.incomplete"))
    assert "Downloading acme/stalled" in caplog.text
