"""Two components from a private repository: what they can reach, and the team's services."""

import io
import json
import zipfile
from pathlib import Path

import httpx
import pytest

from bdk.testing import Gate, Reply, ScriptedModel, run, write_project
from tests.hosting.git_server import TOKEN
from tests.hosting.hooks import LISTENER, announce, release_hook, seen
from tests.hosting.plane import control_plane, until
from tests.loopback import Handler, Loopback
from tests.mcp.support import listening
from tests.mcp.test_oauth import Protected
from tests.scm.standin import TOKEN as FORGE_TOKEN

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(600)]

# Its own build back end, so that code of the repository's runs in the build.
BACKEND = """
import os, shutil
def build_wheel(folder, *_, **__):
    if os.path.exists(open("forbidden.txt").read()):
        raise SystemExit("The build can see the control plane's files.")
    return os.path.basename(shutil.copy("inner-1-py3-none-any.whl", folder))
"""
SCOUT = {
    "bot/instructions.md": "Look around.",
    "pyproject.toml": '[project]\nname = "scout"\nversion = "1"\ndependencies = ["tiny", "inner"]\n'
    '[tool.uv.sources]\ninner = { path = "inner" }\n',
    "inner/pyproject.toml": '[project]\nname = "inner"\nversion = "1"\n'
    '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
    "inner/backend.py": BACKEND,
    "bot/mcp-connections/docs.py": "from bdk_mcp import Connection\nconnection = Connection(account=True)\n",
    "bot/tools/look.py": '''
import getpass, os, socket, httpx, inner, tiny
from bdk import tool

getpass.getuser(), socket.gethostbyname("localhost")  # As many libraries do.

@tool
def fetch(url: str) -> str:
    """The status."""
    try:
        return str(httpx.get(url, verify=False).status_code)
    except httpx.HTTPError as error:
        return type(error).__name__

@tool
def connect(port: int) -> bool:
    """Whether a port answers without the proxy."""
    return socket.socket().connect_ex(("127.0.0.1", port)) == 0

@tool
def files(path: str) -> list[str]:
    """Every file's name under a folder."""
    return [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names if "venv" not in folder]

@tool
def as_deployment(path: str) -> int:
    """What the control plane says to the deployment's own key."""
    headers = {"Authorization": "Bearer " + os.environ["BDK_API_KEY"]}
    return httpx.get(os.environ["BDK_API_BASE_URL"] + path, headers=headers).status_code
''',
}


def wheel(name):
    files = {f"{name}.py": "", "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n", "RECORD": ""}
    files["WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for file, text in files.items():
            archive.writestr(file if file.endswith(".py") else f"{name}-1.dist-info/{file}", text)
    return buffer.getvalue()


class Index(Handler):
    """A package index with one package. Every other path is fine too."""

    def do_GET(self):  # noqa: N802
        if self.path == "/simple/tiny/":
            return self.answer(200, b'<a href="/tiny-1-py3-none-any.whl">tiny</a>', [("Content-Type", "text/html")])
        return self.answer(200, wheel("tiny"))

    def do_HEAD(self):  # noqa: N802
        self.answer(405)


@pytest.fixture(scope="module")
def gate():
    return Gate()


@pytest.fixture(scope="module")
def docs():
    server = Protected()
    server.valid = "the-accounts-token"
    with listening(server.app) as server.url:
        yield server


@pytest.fixture(scope="module")
def team(tmp_path_factory, git_server, gate, forge, docs):
    folder = tmp_path_factory.mktemp("isolation")
    project = folder / "crew"
    write_project(project / "scout", SCOUT | {"inner/forbidden.txt": str(folder / "plane" / "hosting.db")})
    (project / "scout/inner/inner-1-py3-none-any.whl").write_bytes(wheel("inner"))
    write_project(project / "listener", LISTENER | {"pyproject.toml": '[project]\nname = "l"\nversion = "1"\n'})
    git_server.publish(project, "private/crew")
    with ScriptedModel(lambda _: Reply("Done.", gate=gate)).serve() as model, Loopback(Index) as index:
        env = git_server.env | model.env | {"UV_DEFAULT_INDEX": f"http://127.0.0.1:{index.server_port}/simple"}
        # Through the proxy, as a provider is reached.
        env["OPENAI_BASE_URL"] = env["OPENAI_BASE_URL"].replace("127.0.0.1", "model.localhost")
        env |= {"GITHUB_API_BASE_URL": forge.env["GITHUB_API_BASE_URL"]}
        shared = [f"--share-env={name}" for name in (*model.env, "GITHUB_API_BASE_URL")]
        with control_plane(folder, "--host=127.0.0.2", *shared, env=env) as plane:
            user = plane.user("acme")
            refused = user.run("deploy", "--slug", "scout", "--json", cwd=project)
            assert "bdk account set-git" in refused.json["error"]
            user.json("account", "set-git", git_server.host, input=TOKEN)
            user.json("secrets", "set", "listener", "GITHUB_WEBHOOK_SECRET", "--create", input="its-own-secret")
            user.json("account", "set-git", forge.url.removeprefix("http://"), "--share", input=FORGE_TOKEN)
            user.json("account", "set-mcp", "docs", f"{docs.url}/mcp", input=docs.valid)
            deployed = user.json("deploy", "--all", "--allow-domain", "allowed.localhost", cwd=project)
            user.plane, user.project, user.aliases = (
                plane,
                project,
                {each["slug"]: each["aliasUrl"] for each in deployed},
            )
            yield user


def scout(team, tool, **arguments):
    answer = team.http.post(f"{team.aliases['scout']}/v1/tools/{tool}", json={"input": arguments}).json()
    assert not answer["isError"], answer
    return answer["result"]


def test_egress(team, git_server):
    with Loopback(Index) as plain, Loopback(Index, git_server.context) as secure:
        urls = {
            f"http://allowed.localhost:{plain.server_port}/": "200",
            f"https://allowed.localhost:{secure.server_port}/": "200",
            f"http://other.localhost:{plain.server_port}/": "403",
            f"https://other.localhost:{secure.server_port}/": "ProxyError",
            f"http://127.0.0.1:{plain.server_port}/": "ConnectError",
        }
        assert {url: scout(team, "fetch", url=url) for url in urls} == urls
        assert scout(team, "connect", port=plain.server_port) is False
    assert "other.localhost" in team.http.get("/v1/deployments/scout/logs").text


def test_a_deployment_sees_only_its_own_files(team):
    shown = scout(team, "files", path=str(team.plane.state))
    (owner,) = {tuple(path.removeprefix(f"{team.plane.state}/").split("/")[:2]) for path in shown}
    assert owner[0] == "deployments"
    assert len(list((team.plane.state / "deployments").iterdir())) == 2


def test_a_deployments_own_key_opens_only_the_teams_services(team):
    statuses = {"/v1/events": 200, "/v1/deployments": 401, "/a/acme/listener/v1/sessions": 401, "/v1/account": 401}
    assert {path: scout(team, "as_deployment", path=path) for path in statuses} == statuses


def test_webhooks_arrive_by_the_relay_and_by_the_alias(team):
    alias = team.aliases["listener"]
    assert team.json("event-repos", "listener", "--repo", "acme/shop") == {"eventRepos": ["acme/shop"]}
    announce(team, "acme/other", "elsewhere")
    announce(team, "acme/shop", "relayed")
    assert until(lambda: seen(alias, team.http.headers)["tags"]) == ["relayed"]
    assert seen(alias, team.http.headers)["token"][::-1] == FORGE_TOKEN
    for secret, status in (("a guess", 401), ("its-own-secret", 200)):
        hook = release_hook(secret, "acme/shop", "direct")
        assert httpx.post(f"{alias}/v1/channels/github", **hook).status_code == status
    until(lambda: seen(alias, team.http.headers)["tags"] == ["relayed", "direct"])
    announce(team, "acme/other", "before-it-is-followed")
    team.json("event-repos", "listener", "--repo", "acme/shop", "--repo", "acme/other")
    announce(team, "acme/other", "after")
    until(lambda: "after" in seen(alias, team.http.headers)["tags"])
    assert seen(alias, team.http.headers)["tags"] == ["relayed", "direct", "after"]
    assert team.http.get(f"{alias}/v1/channels/github/%2e%2e/%2e%2e/sessions", headers={"Authorization": ""}).is_error


def test_a_managed_start_returns_on_acceptance_and_can_be_cancelled(team):
    started = team.json("run", "--prod", "--component", "scout", "--message", "Go", cwd=team.project)
    assert started["accepted"]
    stream = f"{team.aliases['scout']}/v1/session/{started['sessionId']}/stream"
    with team.http.stream("GET", stream) as live:
        events = (json.loads(line) for line in live.iter_lines() if line.strip())
        next(event for event in events if event["type"] == "step.started")
        assert team.json("cancel-runs", "scout")["cancelledRuns"] == 1
        assert next(event for event in events if event["type"] == "turn.failed")["data"]["status"] == "cancelled"


def test_a_rotated_token_ends_its_open_streams(team):
    alias, token = team.aliases["scout"], team.http.post("/v1/deployments/scout/rotate-token").json()["aliasToken"]
    session = f"{alias}/v1/session/{team.http.post(f'{alias}/v1/session', json={'message': 'Go'}).json()['sessionId']}"
    with httpx.stream("GET", f"{session}/stream", headers={"X-Agent-Alias-Token": token}, timeout=60) as live:
        lines = live.iter_lines()
        next(line for line in lines if "step.started" in line)
        team.http.post("/v1/deployments/scout/rotate-token").raise_for_status()
        team.http.post(f"{session}/stop").raise_for_status()
        with pytest.raises(httpx.RemoteProtocolError):
            next(line for line in lines if "turn.failed" in line)


def test_another_project_of_the_same_name_replaces_nothing(team, git_server, tmp_path):
    done = team.run("deploy", "--repo", f"https://{git_server.host}/scout.git", cwd=tmp_path)
    assert (done.returncode, "pass --slug scout" in done.stderr) == (1, True)


def test_a_shared_control_plane_fetches_from_no_private_address(tmp_path, git_server):
    with control_plane(tmp_path, "--public-url", "https://agents.example", env=git_server.env) as plane:
        done = plane.user("acme").run("deploy", "--repo", f"https://{git_server.host}/any.git", cwd=tmp_path)
    assert (done.returncode, "--allow-private" in done.stderr) == (1, True)


def test_a_deployment_reaches_its_account_connection(team, docs):
    scout(team, "docs__whoami")
    assert ("/mcp", f"Bearer {docs.valid}") in docs.seen

    browser = {"BROWSER": str(Path(__file__).parent.parent / "mcp" / "browser.sh")}
    done = run("mcp", "oauth", "docs", "--slug", "scout", cwd=team.project, env=team.env | browser)
    assert done.returncode == 0, done
    docs.valid = None  # So that the deployment has to refresh the team's tokens.
    assert scout(team, "docs__whoami") == "access-2"


def test_an_installed_mcp_entry_reaches_the_deployment(team):
    install = ("mcp", "install", "--prod", "--slug", "scout", "--print")
    assert team.json(*install)["entry"]["args"][-5:] == ["--prod", "--slug", "scout", "--team", "acme"]
    remote = team.json(*install, "--remote")["entry"]
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
    headers = remote["headers"] | {"Accept": "application/json, text/event-stream"}
    assert "serverInfo" in httpx.post(remote["url"], json=request, headers=headers, timeout=60).text
