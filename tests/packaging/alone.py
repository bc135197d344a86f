"""Run in an environment that has one pack and what it declares: `python alone.py PACK URL`.

It imports what the packs declare, and then uses the pack. `URL` is an agent that runs elsewhere and answers "Hello.".
"""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import aclosing, contextmanager
from pathlib import Path
from urllib.request import urlopen

from bdk import registry, testing
from bdk.models import ModelRequest, UserMessage
from bdk.plugin import ModelSpec, RouterSpec, ServiceSpec, TargetSpec
from bdk.sessions import Send
from bdk.testing import ScriptedModel, write_project

PACK, URL = sys.argv[1:]
HERE = Path.cwd()
TOOL = '''
from bdk import tool

@tool
def double(n: int):
    """Twice.

    Args:
        n: A number.
    """
    return 2 * n
'''
AGENT = {"bot/instructions.md": "Greet.", "bot/tools/double.py": TOOL, ".env": "BDK_MODEL=greeter/any"}
LOADED_BY = {RouterSpec: "server", ServiceSpec: "server", ModelSpec: "runtime"}
# A provider that needs only the core, for the packs that run turns.
GREETER = {
    "greeter-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeter\nVersion: 1\n",
    "greeter-1.dist-info/entry_points.txt": "[bdk]\ngreeter = greeter\n",
    "greeter.py": """
from bdk.plugin import ModelSpec, hookimpl
from bdk.testing import ScriptedModel

@hookimpl
def bdk_models():
    return [ModelSpec("greeter", "greeter:open_model")]

def open_model(name):
    return ScriptedModel(lambda request: "Hello.")
""",
}


def bdk(*args):
    done = testing.run(*args, "--json")
    assert done.returncode == 0, done
    return done.json


@contextmanager
def started(*args):
    command = [sys.executable, "-P", "-m", "bdk", *args]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def first_line(process):
    return json.loads(process.stdout.readline())


def ask(process, method, **params):
    print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=process.stdin, flush=True)
    return first_line(process)["result"]


def mcp_tools(*args):
    with started(*args) as process:
        client = {"name": "test", "version": "1"}
        ask(process, "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=process.stdin)
        return ask(process, "tools/list")["tools"]


async def greets(target):
    receipt = await target.send(Send(message="Hi"))
    events = [event async for event in target.stream(receipt.session_id, until_idle=True)]
    assert [event.data["text"] for event in events if event.type == "message.completed"] == ["Hello."]


def core():
    assert [pack["name"] for pack in bdk("plugins")["packs"]] == ["core", "greeter"]
    assert "outputSchema" in testing.run("plugins", "--describe", "--output", "yaml").stdout


async def client():
    from bdk_client import Client

    async with Client(URL) as target:
        await greets(target)


async def runtime():
    from bdk_runtime.host import open_agent

    async with open_agent(HERE) as host:
        await greets(host.target())
        assert (await host.target().call_tool("double", {"n": 2})).result == 4


async def models():
    class Unheard:
        text = reasoning = meter = id

    with ScriptedModel(["Hello."]).serve() as server:
        os.environ.update(server.env)
        open_model = registry.load(registry.installed().declared(ModelSpec)["openai"].load)
        async with aclosing(open_model("openai/gpt-5")) as model:
            reply = await model.respond(ModelRequest(instructions="", messages=[UserMessage("Hi")]), Unheard)
    assert (reply.message.text, reply.cost_usd > 0) == ("Hello.", True)


def local():
    """Its work needs the model's weights, and so is left to its own tests."""
    registry.load(registry.installed().declared(ModelSpec)["local"].load)


def server():
    with testing.serve(HERE) as served:
        assert json.load(urlopen(f"{served.url}/v1/health"))["ok"]


def sessions():
    assert bdk("run", "--message", "Hi", "--url", URL)["trajectory"]["finalText"] == "Hello."
    assert "Hello." in testing.run("chat", "--url", URL, input="Hi\n").stdout


def projects():
    bdk("init", "fresh", "--no-install")
    assert [tool["name"] for tool in bdk("info")["tools"]] == ["double"]
    assert bdk("doctor")["ok"]


def evals():
    case = "from bdk_evals import case\n@case\nasync def greets(t):\n  await t.send('Hi')\n  t.succeeded()"
    write_project(HERE, {"evals/a.eval.py": case})
    assert bdk("eval")["ok"]


def mcp():
    assert mcp_tools("mcp", "--url", URL)


def acp():
    with started("acp", "--url", URL) as process:
        ask(process, "initialize", protocolVersion=1)
        assert ask(process, "session/new", cwd=str(HERE), mcpServers=[])["sessionId"]


def channels():
    from bdk_channels import Bearer, CustomChannel

    channel = CustomChannel(auth=Bearer("TOKEN"))
    channel.route("POST")(lambda request: "Hi")


def slack():
    bdk("slack", "init", "--manual", "--no-prefix")
    assert "chat:write" in "".join(Path(file).read_text() for file in bdk("slack", "manifest")["files"])


def scm():
    """It has nothing of its own to run, and works whenever a forge does."""


def forge(title):
    source = f"from bdk_{PACK} import {title}Channel\nchannel = {title}Channel()\nchannel.on_pull_request(lambda pr: 1)"
    write_project(HERE, {f"bot/channels/{PACK}.py": source})
    # With an environment of its own, the project is loaded in another process.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "agents/a/.venv"], check=True)
    (HERE / "bot").rename("agents/a/bot")
    assert f"/a/v1/channels/{PACK}" in json.dumps(bdk(PACK, "events", "--dir", "agents"))


def github():
    forge("GitHub")


def gitlab():
    forge("GitLab")


def bitbucket():
    forge("Bitbucket")
    assert "the bdk-mcp pack" in testing.run("bitbucket", "mcp", "--host", URL).stderr


def playground():
    with started("docs", "--print", "--json") as process:
        assert b"bdk" in urlopen(first_line(process)["url"]).read()


def diagnostics():
    assert bdk("hosts", "list") is not None
    assert mcp_tools("mcp")


def hosting():
    with started("hosting", "serve", "--port", "0", "--state-root", "plane", "--json") as process:
        url = first_line(process)["url"]
        key = bdk("hosting", "keys", "create", "--state-root", "plane", "--team", "acme")["apiKey"]
        bdk("login", "--url", url, "--api-key", key)
        assert bdk("whoami")["team"] == "acme"


async def cluster():
    await runtime()
    bdk("state", "backup", ".", "../backup")
    assert list(Path("../backup").iterdir())


def load_declarations():
    for pack in registry.installed().packs:
        assert pack.error is None, f"{pack.name}: {pack.error}"
        for spec in pack.declarations:
            if hasattr(spec, "load") and LOADED_BY.get(type(spec), "core") in installed_names():
                registry.load(spec.load)
            if isinstance(spec, TargetSpec):
                registry.load(spec.options)


def installed_names():
    return [pack.name for pack in registry.installed().packs]


if __name__ == "__main__":
    site = write_project(HERE.parent / "site", GREETER)
    os.environ["PYTHONPATH"] = str(site)
    sys.path.append(str(site))
    write_project(HERE, AGENT)
    load_declarations()
    if asyncio.iscoroutine(work := globals()[PACK]()):
        asyncio.run(work)
    print(*installed_names())
