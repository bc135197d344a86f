"""What the benchmarks share: a scripted model, a server on loopback, and a verdict on each figure."""

import asyncio
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from time import perf_counter as now

import aiohttp
import psutil

HERE = Path(__file__).resolve().parent
BDK = Path(sys.executable).with_name("bdk")
TEXT = "Weather in Paris?"
QUIET = {
    "DO_NOT_TRACK": "1",
    "AGNO_TELEMETRY": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "NO_UPDATE_NOTIFIER": "1",
    "PYTHONDONTWRITEBYTECODE": "",  # Or a checkout's source would be compiled again at every start.
}


class Goals:
    """Prints each figure beside its goal. `finish` exits 1 if any was missed."""

    def __init__(self):
        self.missed = False

    def at_most(self, name, value, goal, unit):
        self.missed |= value > goal
        print(f"{name}: {value:.1f} {unit} (goal: at most {goal:g}){' MISSED' * (value > goal)}", flush=True)

    def finish(self):
        sys.exit(self.missed)


class Bdk:
    name = "bdk"

    def __init__(self, *flags):
        self.flags = flags

    def serve(self, work, port):
        return [BDK, "serve", "--dir", work / "agent", "--mode", "single", "--port", str(port), *self.flags]

    def once(self, work):
        return [BDK, "run", "--dir", work / "agent", "--message", TEXT]

    async def turn(self, http, session):
        if session:
            path, body = f"/v1/session/{session['sessionId']}", {"continuationToken": session["continuationToken"]}
        else:
            path, body = "/v1/session", {}
        async with http.post(path, json={"message": TEXT, **body}) as response:
            session.update(await response.json())
        query = {"startIndex": session.get("next", 0), "until": "idle"}
        async with http.get(f"/v1/session/{session['sessionId']}/stream", params=query) as response:
            stream = await response.read()
        session["next"] = json.loads(stream.rstrip().rpartition(b"\n")[2])["index"] + 1
        return stream


@contextmanager
def spawn(command, **options):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                children = psutil.Process(process.pid).children(recursive=True)
                process.kill()
                for child in children:
                    with suppress(psutil.NoSuchProcess):
                        child.kill()


@contextmanager
def bench(**pace):
    """A scratch folder with `agent/` and `peers/`, and the environment that points them at a scripted model."""
    command = [sys.executable, HERE / "scripted_model.py"]
    with (
        tempfile.TemporaryDirectory() as folder,
        spawn(command, env=os.environ | pace, stdout=subprocess.PIPE, text=True) as model,
    ):
        work = Path(folder)
        for name in ("agent", "peers"):
            shutil.copytree(HERE / name, work / name, ignore=shutil.ignore_patterns(".*", "__pycache__"))
        settings = {"OPENAI_BASE_URL": model.stdout.readline().strip(), "OPENAI_API_KEY": "unused"}
        yield work, os.environ | QUIET | settings | {"DB": str(work / "db.sqlite")}


def check_reply(output):
    if len(set(re.findall(rb"w\d+\b", output))) < 50:
        raise SystemExit(f"incomplete reply: {output[-300:]!r}")


class Running:
    """A server under test."""

    def __init__(self, kit, http, process, url):
        self.kit, self.http, self.url = kit, http, url
        self.process = psutil.Process(process.pid)

    async def turn(self, session=None):
        """Run one checked turn, and return its milliseconds."""
        start = now()
        stream = await self.kit.turn(self.http, {} if session is None else session)
        elapsed = (now() - start) * 1e3
        check_reply(stream)
        if b"sunny in Paris" not in stream:
            raise SystemExit(f"{self.kit.name}: the stream lacks the tool's result")
        return elapsed

    async def load(self, clients, seconds):
        """Run turns back to back, and return how many."""
        end = now() + seconds

        async def client():
            count = 0
            while now() < end:
                await self.turn()
                count += 1
            return count

        return sum(await asyncio.gather(*(client() for _ in range(clients))))

    def cpu_ms(self):
        return sum(sum(each.cpu_times()[:4]) for each in self._family()) * 1e3

    def memory_mib(self):
        return sum(each.memory_info().rss for each in self._family()) / 2**20

    def _family(self):
        return [self.process, *self.process.children(recursive=True)]


@asynccontextmanager
async def serving(kit, work, env):
    """Start the kit's server, and wait until it answers."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url, log_file = f"http://127.0.0.1:{port}", work / "log"
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=3)
    with log_file.open("w") as log, spawn(kit.serve(work, port), env=env, cwd=work, stdout=log, stderr=log) as process:
        async with aiohttp.ClientSession(url, connector=connector, raise_for_status=True) as http:
            deadline = now() + 60
            while True:
                try:
                    async with http.get("/v1/health", raise_for_status=False):
                        break
                except aiohttp.ClientConnectorError:
                    if process.poll() is not None or now() > deadline:
                        raise SystemExit(f"{kit.name} did not start: {log_file.read_text()[-300:]!r}") from None
                    await asyncio.sleep(0.01)
            yield Running(kit, http, process, url)
