"""A control plane in a process of its own, and its users."""

import re
import subprocess
import time
from contextlib import contextmanager

import httpx

from bdk.interpreter import launch_for
from bdk.testing import run
from bdk_hosting.plane.database import Database
from bdk_hosting.plane.identities import Identities


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return found


def start(*args, log, env=None):
    launch = launch_for(None, *map(str, args))
    with log.open("wb") as output:
        return subprocess.Popen(
            launch.argv, env=launch.env | (env or {}), stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )


def printed(process, log, pattern):
    def find():
        ended = process.poll() is not None
        found = re.search(pattern, log.read_text())
        assert found or not ended, log.read_text()
        return found

    return until(find)[1]


class ControlPlane:
    def __init__(self, folder, *args, env=None):
        self.folder, self.args, self.env = folder, args, env
        self.state, self.log, self.port = folder / "plane", folder / "plane.log", 0

    def start(self):
        serve = ("hosting", "serve", "--state-root", self.state, "--port", self.port)
        self.process = start(*serve, *self.args, log=self.log, env=self.env)
        self.url = printed(self.process, self.log, r"Listening on (\S+)\n")
        self.port = httpx.URL(self.url).port

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.process.kill()
            self.process.wait()

    def operate(self, *args, **options):
        return run("hosting", *args, "--state-root", self.state, **options)

    def user(self, team):
        database = Database(self.state)
        key, _ = Identities(database).create_key(team, None, "test")
        database.close()
        return User(self, team, key)


class User:
    def __init__(self, plane, team, key):
        self.team, self.key = team, key
        self.env = {"BDK_API_BASE_URL": plane.url, "BDK_API_KEY": key, "BDK_CONFIG_DIR": str(plane.folder / team)}
        self.http = httpx.Client(base_url=plane.url, headers={"Authorization": f"Bearer {key}"}, timeout=60)

    def run(self, *args, **options):
        return run(*args, env=self.env, **options)

    def json(self, *args, **options):
        done = self.run(*args, "--json", **options)
        assert done.returncode == 0, done
        return done.json


@contextmanager
def control_plane(folder, *args, env=None):
    plane = ControlPlane(folder, *args, env=env)
    plane.start()
    try:
        yield plane
    finally:
        plane.stop()
