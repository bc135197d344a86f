"""The manual's proxies and its backup, around a control plane that runs an agent."""

import shutil
import socket
import ssl
import subprocess
from contextlib import contextmanager

import httpx
import pytest
import trustme
from websockets.sync.client import connect

from bdk.testing import Gate, Reply, ScriptedModel, write_project
from tests.cluster.peers import free_port
from tests.hosting.plane import control_plane, until
from tests.hosting.test_lifecycle import PEEK
from tests.manual import ROOT, blocks

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(600)]

PEERS = ROOT / ".peers" / "hosting"
CADDY = "{\nadmin off\nauto_https off\ndefault_bind 127.0.0.1\n}\n"
NGINX = """daemon off; master_process off; user root; pid pid; events {{}}
http {{
    access_log off; client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp;
    scgi_temp_path tmp;
    server {{ listen 127.0.0.1:{port} ssl; ssl_certificate both.pem; ssl_certificate_key both.pem; {location} }}
}}"""


@pytest.fixture(scope="module")
def team(tmp_path_factory, git_server):
    folder, port, gates = tmp_path_factory.mktemp("recipes"), free_port(), []
    project = write_project(folder / "app", {"bot/instructions.md": "Help.", "bot/tools/peek.py": PEEK})
    git_server.publish(project, "app")
    with ScriptedModel(lambda _: Reply("Done.", gate=gates.pop() if gates else None)).serve() as model:
        options = [f"--public-url=https://localhost:{port}", "--allow-private=127.0.0.1"]
        options += [f"--share-env={name}" for name in model.env]
        with control_plane(folder, *options, env=model.env | git_server.env) as plane:
            user = plane.user("acme")
            user.json("secrets", "set", "app", "WEATHER_KEY", "--create", input="sunny-secret")
            user.plane, user.port, user.gates, user.deployed = plane, port, gates, user.json("deploy", cwd=project)
            yield user


@contextmanager
def proxy(name, folder, port, plane):
    authority, context = trustme.CA(), ssl.create_default_context()
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(folder / "both.pem")
    authority.configure_trust(context)
    if name == "caddy":
        site = blocks("control-plane.md", "text")[0]
        config = CADDY + site.replace("agents.example.com {", f"localhost:{port} {{\ntls both.pem both.pem")
        command = [PEERS / "bin/caddy", "run", "--adapter", "caddyfile", "--config", "config"]
    else:
        config = NGINX.format(port=port, location=blocks("control-plane.md", "nginx")[0])
        command = [PEERS / "sbin/nginx", "-p", folder, "-e", "stderr", "-c", "config"]
    (folder / "config").write_text(config.replace(":8700", f":{plane.port}"))

    def is_listening():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, cwd=folder, env={"HOME": str(folder)}) as process:
        try:
            until(is_listening)
            yield context
        finally:
            process.kill()


@pytest.mark.parametrize("name", ["caddy", "nginx"])
def test_a_proxy_passes_streams_websockets_large_bodies_and_sign_ins(team, name, tmp_path):
    origin, alias = f"https://localhost:{team.port}", team.deployed["aliasUrl"]
    with (
        proxy(name, tmp_path, team.port, team.plane) as tls,
        httpx.Client(base_url=origin, headers=team.http.headers, verify=tls, timeout=60) as http,
    ):
        team.gates.append(gate := Gate())
        session_id = http.post(f"{alias}/v1/session", json={"message": "Hi"}).json()["sessionId"]
        with http.stream("GET", f"{alias}/v1/session/{session_id}/stream?until=idle") as live:
            lines = live.iter_lines()
            next(line for line in lines if "step.started" in line)
            gate.open()
            next(line for line in lines if "turn.completed" in line)

        large = b'{"input": {"name": "WEATHER_KEY"}}'.ljust(63 * 2**20)
        assert http.post(f"{alias}/v1/tools/peek", content=large).json()["result"][::-1] == "sunny-secret"

        token = {"Authorization": f"Bearer {http.post('/v1/bridges/laptop/token').json()['token']}"}
        with connect(f"wss://localhost:{team.port}/v1/bridges/laptop", ssl=tls, additional_headers=token, proxy=None):
            until(lambda: http.get("/v1/bridges").json()["bridges"][0]["online"])

        page = http.post("/v1/logins", json={"keyName": "test"}).json()["url"]
        form = {"invitation": team.plane.operate("invite", "ada").stdout}
        assert "You are ada" in http.post(page, data=form, headers={"Origin": origin}).text


def test_a_backup_restores_keys_tokens_secrets_releases_and_sessions(team, tmp_path):
    plane, alias = team.plane, f"{team.plane.url}/a/acme/app"
    session_id = team.http.post(f"{alias}/v1/session", json={"message": "Hi"}).json()["sessionId"]
    stream = f"{alias}/v1/session/{session_id}/stream?until=idle"
    before = team.http.get(stream).text
    back_up, restore = (
        text.replace("/var/lib/bdk", str(plane.state)).replace("/keys/", "./").replace("/backups/", "./")
        for text in blocks("control-plane.md", "sh")[1:]
    )
    plane.stop()
    subprocess.run(["sh", "-ec", back_up], cwd=tmp_path, check=True)
    assert (plane.state / "secret.key").read_bytes() not in (tmp_path / "bdk.tar").read_bytes()
    shutil.rmtree(plane.state)
    plane.state.mkdir()
    subprocess.run(["sh", "-ec", restore], cwd=tmp_path, check=True)
    plane.start()
    with httpx.Client(headers={"X-Agent-Alias-Token": team.deployed["aliasToken"]}, timeout=90) as http:
        until(lambda: team.http.get("/v1/deployments/app").json()["status"] == "running")
        assert http.get(stream).text.split() == before.split()
        peeked = http.post(f"{alias}/v1/tools/peek", json={"input": {"name": "WEATHER_KEY"}})
        assert peeked.json()["result"][::-1] == "sunny-secret"
