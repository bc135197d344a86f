"""Where the tours run. Each is given an empty folder and pytest's request, and yields a `Place`."""

import os
import subprocess
import sys
import sysconfig
from copy import deepcopy
from zipfile import ZipFile

from bdk.testing import Finished, ScriptedModel, serve, write_project
from tests.bitbucket.datacenter import DataCenterStandIn
from tests.catalogue.walker import Place
from tests.cluster.peers import Postgres
from tests.diagnostics.support import FILES as SHOP
from tests.github.standin import GitHubStandIn
from tests.gitlab.standin import GitLabStandIn
from tests.hosting.git_server import GitServer
from tests.hosting.plane import control_plane, printed, start
from tests.manual import ROOT, blocks
from tests.mcp.support import connection, listening
from tests.mcp.test_oauth import Protected
from tests.scm.standin import WRITER
from tests.sessions.agent import FILES as WEATHER
from tests.sessions.agent import respond
from tests.slack.stand_in import TOKENS, Slack

AGENT = {"bot/instructions.md": "Help."}
CASES = """
import asyncio, pathlib
from bdk_evals import case

@case
async def quick(t):
    await t.send("Hi")
    t.succeeded()

@case
async def held(t):
    (pathlib.Path(__file__).parent / "started").touch()
    await asyncio.Event().wait()
"""
WHEEL = {
    "acme_plugin.py": "",
    "acme-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: acme\nVersion: 1\n",
    "acme-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "acme-1.dist-info/entry_points.txt": "[bdk]\nacme = acme_plugin\n",
    "acme-1.dist-info/RECORD": "acme_plugin.py,,\nacme-1.dist-info/RECORD,,\n",
}


def at(root, files, env=None, **details):
    """A project, and a home and a registry of servers that nobody else has."""
    home = write_project(root / "home", {})
    own = dict.fromkeys(["HOME", "XDG_RUNTIME_DIR"], str(home)) | {"BDK_CONFIG_DIR": str(home / "config")}
    return Place(root, write_project(root / "agent", files), own | (env or {}), **details)


def project(root):
    files = WEATHER | {"evals/a.eval.py": CASES, "export.json": blocks("from-cursor.md", "json")[0]}
    with ScriptedModel(respond).serve() as model:
        yield at(root, files, model.env)


def server(root):
    with ScriptedModel(respond).serve() as model:
        place = at(root, WEATHER | {"evals/a.eval.py": CASES}, model.env)
        with serve(place.cwd, env=place.env) as served:
            place.values["url"] = served.url
            yield place


def hosts(root):
    with ScriptedModel().serve() as model:
        place = at(root, SHOP, model.env)
        with serve(place.cwd, "--dev", env=place.env) as doomed, serve(place.cwd, "--dev", env=place.env) as served:
            doomed.process.kill()
            doomed.process.wait()
            place.values["id"] = "agent-" + served.url.rpartition(":")[2]
            yield place


def cluster(root):
    with Postgres.running() as postgres, ScriptedModel(respond).serve() as model:
        url = postgres.new_database()
        tables = "SELECT count(*) FROM pg_stat_user_tables"
        place = at(root, WEATHER, model.env | {"BDK_STORE": url})
        place.outside = lambda: {"tables": postgres.sql(tables, url.rpartition("/")[2]).stdout}
        assert place.bdk("run", "--message", "Hi").returncode == 0
        yield place


def _forge(root, stand_in, files=None):
    with stand_in(root / "forge") as forge:
        pull = forge.open()
        forge.open()
        forge.note(pull, WRITER, "Why?")
        place = at(root, AGENT | (files or {}), forge.env, values={"url": forge.url, "head": pull.head})
        channel = f"{forge.channel_import}\nchannel = Channel()\nchannel.on_pull_request(lambda event: None)\n"
        write_project(place.cwd, {"bot/channels/one.py": channel, "bot/channels/two.py": channel})
        place.outside = lambda: {"writes": [call.path for call in forge.calls if call.method != "GET"]}
        yield place


def bitbucket(root):
    yield from _forge(root, DataCenterStandIn)


def gitlab(root):
    yield from _forge(root, GitLabStandIn)


def github(root):
    gh = write_project(root / "gh", {"gh": f"#!{sys.executable} -S\n{(ROOT / 'tests/github/gh.py').read_text()}"})
    (gh / "gh").chmod(0o755)
    (gh / "calls").symlink_to(os.devnull)
    for place in _forge(root, GitHubStandIn):
        place.env |= {"PATH": os.pathsep.join([str(gh), os.environ["PATH"]]), "GH_STATE": str(gh)}
        yield place


def slack(root):
    with Slack() as workspace:
        env = workspace.env | {"SLACK_CONFIG_TOKEN": TOKENS["config"], "CI": ""}
        place = at(root, AGENT, env, outside=lambda: deepcopy({"apps": workspace.apps, "icons": workspace.icons}))
        (place.cwd / "icon.png").write_bytes(b"\x89PNG\r\n\x1a\nimage")
        yield place


def oauth(root):
    protected = Protected()
    with listening(protected.app) as protected.url:
        files = AGENT | {"bot/mcp-connections/crm.py": connection(f"url='{protected.url}/mcp', oauth=True")}
        env = {"BROWSER": str(ROOT / "tests/mcp/browser.sh")}
        yield at(root, files, env, outside=lambda: {"tokens": protected.issued})


def hosting(root):
    with ScriptedModel(respond).serve() as model, GitServer(root / "repos") as git:
        shared = [f"--share-env={name}" for name in model.env]
        with control_plane(root, "--no-sandbox", *shared, env=model.env | git.env) as plane:
            user = plane.user("acme")
            values = {"url": plane.url, "state": plane.state, "key": user.key, "git": git.host}
            place = at(root, AGENT, values=values)
            git.publish(place.cwd, "agent")
            bridge = start("bridge", "--name=desk", f"--allow-port={plane.port}", log=root / "bridge.log", env=user.env)
            try:
                printed(bridge, root / "bridge.log", "(?i)(connected)")
                yield place
            finally:
                bridge.terminate()
                bridge.wait(60)


class Installation(Place):
    """A bdk in an environment of its own, which borrows this one's packages."""

    def bdk(self, *args, stdin=""):
        command = [self.root / "venv/bin/python", "-m", "bdk", *args]
        env = os.environ | self.env
        done = subprocess.run(command, cwd=self.cwd, env=env, input=stdin, text=True, capture_output=True)
        return Finished(done.returncode, done.stdout, done.stderr)


def installation(root):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / "venv"], check=True)
    (site,) = root.glob("venv/lib/*/site-packages")
    (site / "borrowed.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n")
    place = at(root, {}, {"UV_OFFLINE": "1", "PIP_NO_INDEX": "1"})
    with ZipFile(place.cwd / "acme-1-py3-none-any.whl", "w") as wheel:
        for name, text in WHEEL.items():
            wheel.writestr(name, text)
    yield Installation(**vars(place))
