"""Large pull requests, threads and webhooks on each forge's stand-in, and the forges' commands."""

import json
import os
import re
import sys
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory

import psutil
from harness import BDK, HERE, bench
from timing import case

from bdk.testing import call, write_project
from tests.bitbucket.cloud import CloudStandIn
from tests.bitbucket.datacenter import DataCenterStandIn
from tests.github.standin import GitHubStandIn
from tests.gitlab.standin import GitLabStandIn
from tests.scm.standin import STRANGER, TOKEN, WRITER, Hook, StandIn, hub_signature
from tests.scm.suite import rigged, texts

FORGES = {"github": GitHubStandIn, "gitlab": GitLabStandIn, "bitbucket": CloudStandIn}
AGENT = "from bdk import Agent\nagent = Agent(compact_at_tokens=10**8)"
BITBUCKET = """pr list --all; pr get 1; pr diff 1; pr comments 1 --all; repo list --project=acme; repo get; repo cat big
branch list --all; tag list --all; commit list; commit get main; build list main --all; pr comment 1 --body=Hi
pr review 1 --verdict=approved; pr update 1 --title=New; pr create b1 --title=New; pr merge 1; pr decline 2
branch create new; branch delete new; tag create new; tag delete new; build set main --name=ci --state=success"""


class Receiver(StandIn):
    def answer(self, call):
        return 200, {"ok": True}


def large_pull(forge, count):
    forge.page_size = 500
    pull = forge.open(files={f"src/m{at}.py": "".join(f"v{n} = {at}\n" for n in range(20)) for at in range(count)})
    for at in range(count):
        forge.note(pull, STRANGER, f"Remark {at}. " + "Words. " * 30)
    return pull


def padded(hook, size):
    """The same delivery, with a list of commits that brings it to `size` bytes."""
    commit = {"id": "c" * 40, "message": "Words. " * 20, "added": ["a.py", "b.py"], "author": {"name": "W"}}
    commits = [commit] * (size // (len(json.dumps(commit)) + 2))
    body = json.dumps(json.loads(hook.body) | {"commits": commits}).encode()
    return Hook({name: hub_signature(body) if "Hub-Sig" in name else hook.headers[name] for name in hook.headers}, body)


def reading(tool):
    """A script that reads every page of a tool's output."""

    def rest(request):
        pages = int(re.search(r"\[Page 1 of (\d+)", request.messages[-1].text)[1])
        return [call(tool, page=page) for page in range(2, pages + 1)]

    return [call(tool), rest]


def agent_on(name, stand_in, timer, count, folder):
    with rigged(stand_in, folder) as rig:
        write_project(rig.folder, {"bot/agent.py": AGENT})
        forge, pull = rig.forge, large_pull(rig.forge, count)
        finding = call("pr_review", findings=[{"path": f"src/m{count - 1}.py", "line": 1, "body": "Why?"}])
        big = padded(forge.pull_hook(forge.open(), "closed", WRITER), 25_000_000 * count // 3000)
        turns = {
            "a review": (lambda: rig.announce(pull), [*reading("pr_diff"), finding], r"=== (\S+)"),
            "a thread": (lambda: rig.say(pull, WRITER, "And?"), reading("pr_comments"), r"Remark (\d+)\."),
        }
        with rig.running():
            for label, (start, script, item) in turns.items():
                rig.model.add(*script, "Done.")
                forge.calls.clear()
                with timer.timing(f"{label} on {name}"):
                    start()
                    rig.settle()
                said = "".join(re.sub(r"\n\n\[Page .*", "", each.text) for each in rig.model.requests[-1].messages)
                if len(set(re.findall(item, said))) != count or texts(pull.said)[-1] != "Done.":
                    raise SystemExit(f"{label} on {name} left something out: {texts(pull.said)}")
                memory = psutil.Process(rig.server.process.pid).memory_info().rss / 2**20
                print(f"{label} of {count:,} on {name}: {len(forge.calls)} API requests, {memory:.0f} MiB")
            with timer.timing(f"a webhook on {name}, handled"):
                with timer.timing(f"a webhook on {name}, acknowledged"):
                    rig.deliver(big).raise_for_status()
                rig.settle()


@case("files, comments, and 8 KB of a webhook", 300, 3000)
async def with_files(timer, count):
    for name, stand_in in (FORGES | {"bitbucket data center": DataCenterStandIn}).items():
        with TemporaryDirectory() as folder:
            agent_on(name, stand_in, timer, count, Path(folder))


@case("channels, and 2.5 MB of a saved payload", 1, 10)
async def with_channels(timer, count):
    with bench() as (work, env), Receiver(work / "receiver") as receiver:
        for name, stand_in in FORGES.items():
            channel = f"{stand_in.channel_import}\nchannel = Channel()\nchannel.on_pull_request(lambda pr: None)"
            write_project(work / "agent", {f"bot/channels/{name}{at}.py": channel for at in range(count)})
            with stand_in(work / name) as forge:
                saved = work / "pullrequest.created.json"
                saved.write_bytes(padded(forge.pull_hook(forge.open(), "opened", WRITER), 2_500_000 * count).body)
                options = {"env": env | forge.env, "cwd": work / "agent", "runs": 1}
                timer.command(f"{name} events", **options)
                timer.command(f"{name} replay {saved.name}", "--url", receiver.url, **options | {"cwd": work})
                timer.command(f"{name} replay", "acme/shop#1", "--url", receiver.url, remote=True, **options)
                if name != "github":
                    timer.command(f"{name} forward", **options)
        script = (HERE.parent / "tests/github/gh.py").read_text()
        gh = write_project(work / "gh", {"gh": f"#!{sys.executable} -S\n{script}", "dropped": ""})
        (gh / "gh").chmod(0o755)
        env |= {"PATH": str(gh), "GH_STATE": str(gh)}
        timer.command("github doctor", "--install", env=env, runs=1)
        forward = [BDK, "github", "forward", "--repo=acme/shop", "--json", f"--port={receiver.url.rpartition(':')[2]}"]
        with (
            timer.timing("github forward"),
            Popen(forward, env=env, cwd=work / "agent", stdout=PIPE, stderr=PIPE) as run,
        ):
            posts = [json.loads(run.stdout.readline())["posts"] for _ in range(2)][-1]
            run.terminate()
        if [post["ok"] for post in posts] != [True] * count:
            raise SystemExit(f"github forward posted {posts}")


@case("files, comments, refs and builds on Bitbucket", 100, 1000)
async def from_the_shell(timer, count):
    with TemporaryDirectory() as folder, CloudStandIn(Path(folder)) as forge:
        pull = large_pull(forge, count)
        forge.commit("main", {"big": "line\n" * 1000 * count}, forge.main)
        refs = (f"create refs/{kind}{at} {pull.head}\n" for at in range(count) for kind in ("heads/b", "tags/t"))
        forge.git("update-ref", "--stdin", stdin="".join(refs).encode())
        forge.statuses[forge.tip("main")] = {f"ci{at}": "success" for at in range(count)}
        env = (
            os.environ
            | forge.env
            | {"BDK_CONFIG_DIR": folder, "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring"}
        )
        options = {"env": env, "remote": True, "runs": 1}
        for line in re.split("; |\n", BITBUCKET):
            noun, verb, *rest = line.split()
            timer.command(f"bitbucket {noun} {verb}", *rest, *["--repo=acme/shop"] * ("project" not in line), **options)
        login = [f"{forge.url}/2.0", "--token-stdin", "--allow-insecure-storage"]
        timer.command("bitbucket auth login", *login, input=TOKEN.encode(), **options)
        timer.command("bitbucket auth status", "--check", **options)
        timer.command("bitbucket auth token-url", **options)
        timer.command("bitbucket mcp", "--allow-writes", env=env, runs=1)
