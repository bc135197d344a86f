"""A real control plane, a real bridge, and between them a line that the test can cut."""

import asyncio
import os
import pty
import re
import shlex
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx
import pytest

from bdk.interpreter import launch_for
from bdk.testing import Gate, Reply, ScriptedModel, run
from tests.acp.support import PEERS, eventually, opencode_settings
from tests.hosting.plane import control_plane, printed, start, until


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("plane"), "--no-sandbox") as running:
        yield running


@pytest.fixture(scope="module")
def brief_plane(tmp_path_factory):
    with control_plane(
        tmp_path_factory.mktemp("brief"), "--no-sandbox", env={"BDK_BRIDGE_TOKEN_SECONDS": "9"}
    ) as running:
        yield running


@contextmanager
def bridge(log, *args, env):
    process = start("bridge", *args, log=log, env=env)
    try:
        printed(process, log, r"(is connected)")
        yield process
    finally:
        process.terminate()
        process.wait(60)


class Line:
    def __init__(self, port):
        self.port, self.writers, self.sent = port, [], bytearray()

    async def join(self, reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.port)
        self.writers += [writer, far_writer]

        async def copy(source, sink):
            with suppress(OSError):
                while data := await source.read(2**16):
                    sink.write(data)
                    if source is reader:
                        self.sent += data
            sink.close()

        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async def outlast_a_token(self):
        """A bridge renews at each third of a token's life."""
        before = self.sent.count(b"/token HTTP")
        await eventually(lambda: self.sent.count(b"/token HTTP") >= before + 4)

    def cut(self):
        for writer in self.writers:
            writer.transport.abort()


@pytest.mark.heavy
async def test_a_prompt_reaches_opencode_and_survives_renewals_and_a_dropped_connection(
    brief_plane, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    plane = brief_plane
    owner, gate, line, log = plane.user("one"), Gate(), Line(plane.port), tmp_path / "bridge.log"
    model = ScriptedModel(lambda request: Reply("Hello from afar.", gate=gate) if request.tools else "A title")
    listener = await asyncio.start_server(line.join, "127.0.0.1", 0)
    with model.serve() as server:
        settings = opencode_settings(tmp_path / "home", server.url)
        env = owner.env | settings | {"PATH": f"{PEERS}{os.pathsep}{os.environ['PATH']}"}
        options = [
            f"--api-url=http://127.0.0.1:{listener.sockets[0].getsockname()[1]}",
            *(f"--env={n}" for n in settings),
        ]
        process = start("bridge", "-n", "laptop", "--agent=opencode", *options, log=log, env=env)
        try:
            await asyncio.to_thread(printed, process, log, r"(is connected)")
            asking = asyncio.create_task(asyncio.to_thread(owner.json, "run", "--bridge=laptop", "--message=Hi"))
            await gate.reached()
            await line.outlast_a_token()
            assert log.read_text().count("is connected") == 1
            line.cut()
            await eventually(lambda: log.read_text().count("is connected") == 2)
            gate.open()
            assert (await asking)["trajectory"]["finalText"] == "Hello from afar."
        finally:
            process.terminate()
            await asyncio.to_thread(process.wait, 60)
            listener.close()
    assert process.returncode == 0, log.read_text()
    handshakes = re.findall(rb"GET /v1/bridges/laptop HTTP.*?Bearer (\S+)", line.sent, re.DOTALL)
    assert len(set(handshakes)) == 2
    assert all(token.startswith(b"bdk_bridge_") for token in handshakes)
    assert sum(bool(request.tools) for request in model.requests) == 1


@pytest.mark.heavy
def test_ports_the_preview_and_who_may_use_them(plane, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    owner, teammate, content = plane.user("two"), plane.user("two"), os.urandom(5 * 2**20)
    (tmp_path / "a b.bin").write_bytes(content)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    preview = shlex.join([sys.executable, "-m", "http.server", str(port), "--bind=127.0.0.1"])
    options = ("--name=Desk", f"--preview={preview}", f"--preview-port={port}")
    base = "/v1/bridges/desk"
    with bridge(tmp_path / "log", *options, env=owner.env) as first:
        assert [(each["name"], each["online"]) for each in owner.json("bridges")["bridges"]] == [("desk", True)]
        assert owner.http.get(f"{base}/ports/{port}/").json()["error"] == "port_unreachable"
        assert owner.http.post(f"{base}/preview").json()["running"]
        until(lambda: owner.http.get(f"{base}/preview").json()["ready"])
        fetched = owner.http.get(f"{base}/ports/{port}/a%20b.bin?x=1")
        assert (fetched.content == content, fetched.headers["content-security-policy"]) == (True, "sandbox")
        assert owner.http.get(f"{base}/ports/{plane.port}/").json()["error"] == "port_not_allowed"
        assert owner.http.get(f"{base}/agent/v1/info").json()["error"] == "no_agent"
        assert teammate.http.get(f"{base}/preview").json()["error"] == "unknown_bridge"
        assert httpx.get(f"{plane.url}{base}/preview").status_code == 401
        assert not owner.http.delete(f"{base}/preview").json()["running"]
        assert owner.http.get(f"{base}/ports/{port}/").status_code == 502
        with bridge(tmp_path / "log2", *options, env=owner.env):
            assert first.wait(60) != 0
            assert "Another bridge" in (tmp_path / "log").read_text()
    until(lambda: not owner.http.get("/v1/bridges").json()["bridges"][0]["online"])
    assert "refused the key" in owner.run("bridge", *options, "--token=wrong").stderr


@pytest.mark.heavy
def test_it_signs_in_by_browser_and_takes_up_a_newer_key(plane, tmp_path):
    invitation = plane.operate("invite", "user@example.com", "--team", "three").stdout.strip()
    keyboard, terminal = pty.openpty()
    launch, log = launch_for(None, "bridge", "--allow-port=1", f"--api-url={plane.url}"), tmp_path / "log"
    env = {"BROWSER": "true", "BDK_CONFIG_DIR": str(tmp_path / "config")}
    with log.open("wb") as output:
        process = subprocess.Popen(launch.argv, env=launch.env | env, stdin=terminal, stdout=output, stderr=output)
    try:
        printed(process, log, "(Sign in to a control plane)")
        os.write(keyboard, b"y\n\n")
        httpx.post(printed(process, log, r"Open (\S+)\n"), data={"invitation": invitation}).raise_for_status()
        printed(process, log, "(is connected)")
        old = run("whoami", "--json", env=env).json["keyId"]
        newer = plane.user("three")
        assert run("login", input=newer.key, env=env).returncode == 0
        plane.stop()
        plane.operate("keys", "revoke", old)
        plane.start()
        until(lambda: [each["online"] for each in newer.http.get("/v1/bridges").json()["bridges"]] == [True])
    finally:
        process.terminate()
        process.wait(60)
        os.close(keyboard)
        os.close(terminal)


@pytest.mark.heavy
def test_it_outlives_a_restart_but_not_its_key(brief_plane, tmp_path):
    owner, log = brief_plane.user("four"), tmp_path / "log"
    with bridge(log, "--name=desk", "--allow-port=1", env=owner.env) as process:
        brief_plane.stop()
        brief_plane.start()
        until(lambda: owner.http.get("/v1/bridges/desk/ports/2/").json()["error"] == "port_not_allowed")
        brief_plane.operate("keys", "revoke", owner.json("whoami")["keyId"])
        assert process.wait(90) != 0
        assert "refused the key" in log.read_text()


@pytest.mark.parametrize(
    ("option", "cause"), [("--name=a/b", "letters"), ("--allow-port=0", "one port"), ("--name=a", "something to offer")]
)
def test_bad_options(option, cause):
    done = run("bridge", option)
    assert done.returncode != 0
    assert cause in done.stderr
