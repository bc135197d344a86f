import sys
import time

import httpx
import pytest

from bdk.channels import Request
from bdk.testing import ScriptedModel, serve, write_project
from bdk_runtime.channels.inbox import StoredInbox
from bdk_runtime.channels.service import Channels
from bdk_runtime.skills import skill_content
from bdk_runtime.timers.schedules import fire
from bdk_runtime.timers.wakes import fire_by_hand
from tests.channels.support import agent, running, until
from tests.loading.projects import call, load, load_clean, tool_file, write
from tests.server.support import eventually

DEFINITION = '''
    """Looks at builds."""
    from dataclasses import dataclass
    from bdk import Hosting
    from bdk.extensions import configured

    @dataclass
    class Settings:
        org: str
        lines: int = 200

    settings = configured(Settings)
    hosting = Hosting(egress_domains=[f"{settings.org}.example.com"])
'''


@pytest.fixture(autouse=True)
def package(tmp_path, monkeypatch):
    lazy = 'from bdk import tool\n@tool\ndef org():\n    "Org."\n    from lib.api import ORG\n    return ORG'
    files = {
        "bot/instructions.md": None,
        "acme_ci/__init__.py": "",
        "acme_ci/extension.py": DEFINITION,
        "acme_ci/instructions.md": "Call org first.",
        "acme_ci/lib/api.py": "from acme_ci.extension import settings\nORG = settings.org",
        "acme_ci/tools/org.py": lazy,
        "acme_ci/tools/lines.py": tool_file("lines", "settings.lines", "from ..extension import settings"),
        "acme_ci/skills/triage.md": "Triage a build.",
    }
    monkeypatch.syspath_prepend(write(tmp_path / "site", files))


def mount(arguments):
    return f"from bdk.extensions import Extension\nextension = Extension({arguments})"


async def test_a_folder(tmp_path):
    files = {
        "bot/lib/n.py": "N = 4",
        "bot/tools/count.py": tool_file("count", "0"),
        "bot/extensions/ci/tools/count.py": tool_file("count", "N", "from lib.n import N"),
        "bot/extensions/ci/skills/triage.md": "Triage a build.",
    }
    project = load_clean(tmp_path / "p", files)
    assert (await call(project, "count"), await call(project, "ci__count")) == (0, 4)
    assert await call(project, "load_skill", name="ci__triage") == "Triage a build."


async def test_a_package_mounted_twice(tmp_path):
    files = {
        "bot/lib/api.py": "ORG = 'the project'",
        "bot/extensions/a.py": mount("'acme_ci', config={'org': 'one'}"),
        "bot/extensions/b.py": mount("path='../site/acme_ci', config={'org': 'two', 'lines': 5}, disable=['org']"),
    }
    project = load_clean(tmp_path / "p", files)
    assert [await call(project, name) for name in ("a__org", "a__lines", "b__lines")] == ["one", 200, 5]
    assert skill_content(project, "b__triage").description == "Triage a build."
    assert "`a__`.\n\nCall org first." in project.instructions
    assert project.agent.hosting.egress_domains == ("one.example.com", "two.example.com")
    a, b = project.info().extensions
    assert (a.description, a.details["source"]) == ("Looks at builds.", "acme_ci")
    assert (b.details["tools"], b.details["skills"]) == (["b__lines"], ["b__triage"])


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("'acme_ci'", "missing required field `org`"),
        ("'acme_ci', config={'org': 1}", "Expected `str`"),
        ("'acme_ci', config={'org': 'a', 'line': 1}", "no setting 'line'"),
        ("'acme_ci', config={'org': 'a'}, disable=['line']", "Did you mean lines?"),
        ("'not_installed_here'", "uv add"),
        ("path='absent'", "no folder"),
        ("path='plain', config={'a': 1}", "takes no settings"),
        ("path='plain'", "has nothing to mount"),
        ("", "either"),
    ],
)
def test_a_wrong_mount(tmp_path, arguments, phrase):
    (error,) = load(tmp_path / "p", {"bot/extensions/ci.py": mount(arguments), "plain/README.md": ""}).errors
    assert error.file == "bot/extensions/ci.py"
    assert phrase in str(error)


def test_what_an_extension_cannot_hold(tmp_path):
    files = {"bot/extensions/ci/sandbox/workspace/x": "", "bot/extensions/ci/tools/t.py": tool_file("t" * 62)}
    misplaced, long = load(tmp_path / "p", files).errors
    assert "sandbox/ would not be loaded here" in misplaced.message
    assert "over 64 characters" in long.message


CHANNEL = """
    from bdk_channels import CustomChannel, Public
    channel = CustomChannel(auth=Public())
    channel.said = []
    channel.on_reply(lambda part, ctx: channel.said.append((part.item.to, part.text)))
    channel.on_post("/")(lambda: "Look.")
"""
MCP_SERVER = """
    from mcp.server.mcpserver import MCPServer
    server = MCPServer("jobs")
    server.tool(name="count")(lambda: "seven")
    server.run()
"""
CONNECTION = f"from bdk_mcp import Connection\nconnection = Connection(command={sys.executable!r}, args=['jobs.py'])"


def schedule(channel):
    return f"---\ncron: '@daily'\nchannel: {channel}\nto: ops\n---\nReport."


async def test_an_extensions_channel_schedules_and_reminders_work_under_its_namespace(tmp_path):
    files = {
        "bot/channels/chat.py": CHANNEL,
        "bot/schedules/weekly.md": schedule("ci__hook"),
        "bot/extensions/ci/extension.py": "from bdk.extensions import mount_prefix\nPREFIX = mount_prefix()",
        "bot/extensions/ci/channels/hook.py": CHANNEL,
        "bot/extensions/ci/schedules/own.md": schedule("hook"),
        "bot/extensions/ci/schedules/theirs.md": schedule("chat"),
        "bot/extensions/ci/reminders/poll.py": "from bdk.timers import reminder\nfrom ..extension import PREFIX\n"
        "@reminder\ndef poll(reminder, ctx):\n    return PREFIX",
    }
    async with agent(write(tmp_path, files), {}) as host, running(Channels(host)):
        channels, schedules = host.project.values("channels"), host.project.values("schedules")
        accepted = await channels["ci__hook"].respond(Request(), StoredInbox(host, "ci__hook"))
        said = channels["ci__hook"].said
        await until(lambda: said == [(None, "echo: Look.")])
        for name in ("ci__own", "ci__theirs", "weekly"):
            assert (await host.target().session(await fire(host, schedules[name]))).title == name
        await until(lambda: (said.count(("ops", "echo: Report.")), len(channels["chat"].said)) == (2, 1))
        reminders = host.context(await host.target().session(accepted.body["sessionId"])).reminders
        await fire_by_hand(host, await reminders.set(handler="ci__poll", delay="1h"))
        await until(lambda: said[-1][1].endswith("] ci__"))


@pytest.mark.heavy
async def test_an_extensions_connection_offers_its_tools(tmp_path):
    files = {"jobs.py": MCP_SERVER, "bot/extensions/ci/mcp-connections/jobs.py": CONNECTION}
    async with agent(write(tmp_path, files), {}) as host:
        assert (await host.target().call_tool("ci__jobs__count", {})).result == "seven"


def test_what_is_disabled_leaves_nothing_behind(tmp_path):
    files = {
        "ci/channels/hook.py": CHANNEL,
        "ci/schedules/own.md": schedule("hook"),
        "ci/mcp-connections/jobs.py": CONNECTION,
        "ci/host-connections/kept.py": CONNECTION,
        "bot/extensions/ci.py": mount("path='ci', disable=['hook', 'own', 'jobs']"),
    }
    project = load_clean(tmp_path / "p", files)
    assert (list(project.parts), len(project.toolsets)) == (["hostConnections", "extensions"], 1)
    assert project.values("hostConnections")["ci__kept"].name == "ci__kept"


def test_what_is_disabled_need_not_load_and_asks_nothing_of_a_deployment(tmp_path):
    files = {
        "ci/channels/teams.py": "import not_installed_here",
        "ci/mcp-connections/jobs.py": "import not_installed_here",
        "ci/reminders/poll.py": "import not_installed_here",
        "ci/skills/triage.md": "---\nnever closed",
        "ci/subagents/digger/instructions.md": "Digs.",
        "ci/subagents/digger/agent.py": "from bdk import Agent, Hosting\n"
        "agent = Agent(hosting=Hosting(egress_domains=['dig.example.com']))",
        "ci/tools/jobs.py": tool_file("count"),
        "bot/extensions/ci.py": mount("path='ci', disable=['teams', 'jobs', 'poll', 'triage', 'digger']"),
    }
    project = load_clean(tmp_path / "p", files)
    assert (list(project.tools), project.agent.hosting.egress_domains) == (["ci__count"], ())


def test_dev_follows_an_extension_that_is_mounted_while_it_runs(tmp_path):
    project = write(tmp_path / "p", {"bot/tools/own.py": tool_file("own")})
    with ScriptedModel().serve() as models, serve(project, "--dev", env=models.env) as server:

        def after_saving(folder, files):
            """Saved again at each look, since a watcher takes a moment to start."""
            write_project(folder, files)
            time.sleep(0.3)
            return httpx.post(f"{server.url}/v1/tools/ci__count", json={"input": {}}).json().get("result")

        write_project(tmp_path / "ci", {"tools/count.py": tool_file("count", "1")})
        eventually(lambda: after_saving(project, {"bot/extensions/ci.py": mount("path='../ci'")}) == 1)
        eventually(lambda: after_saving(tmp_path / "ci", {"tools/count.py": tool_file("count", "2")}) == 2)
