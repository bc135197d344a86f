"""A real PostgreSQL and a real Temporal on loopback, from .ci/peers/cluster.sh."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

BIN = (Path(__file__).parents[2] / ".peers" / "cluster" / "bin").resolve()
PASSWORD = "correct-horse-battery"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Peer:
    stop_signal = signal.SIGKILL
    user = None

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.how = {"cwd": folder, "user": self.user, "env": {"HOME": str(folder), "PGPASSWORD": PASSWORD}}

    @classmethod
    @contextmanager
    def running(cls):
        assert BIN.is_dir(), "Run .ci/peers/cluster.sh first."
        # Not under pytest's folder, which PostgreSQL's user may not enter.
        with tempfile.TemporaryDirectory(prefix="bdk-peer-", dir="/tmp") as folder:
            peer = cls(Path(folder))
            try:
                peer.start()
                yield peer
            finally:
                peer.stop()

    def run(self, program, *args):
        return subprocess.run([BIN / program, *map(str, args)], capture_output=True, text=True, **self.how)

    def start(self):
        program, *args = self.command()
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen([BIN / program, *map(str, args)], stdout=log, stderr=log, **self.how)
        deadline = time.monotonic() + 90
        while self.probe().returncode:
            assert self.process.poll() is None, (self.folder / "log").read_text()
            assert time.monotonic() < deadline
            time.sleep(0.2)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(60)

    def restart(self, pause):
        self.stop()
        time.sleep(pause)
        self.start()


class Postgres(Peer):
    stop_signal = signal.SIGQUIT  # No checkpoint and no goodbye, as in a crash.
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.

    def __init__(self, folder):
        super().__init__(folder)
        self._names = count()
        (folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(folder, self.user)
        made = self.run("initdb", "-D", "data", "-U", "bdk", "--pwfile=password", "-A", "password", "-E", "UTF8", "-N")
        assert made.returncode == 0, made.stderr

    def command(self):
        return ["postgres", "-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", ""]

    def probe(self):
        return self.sql("SELECT 1")

    def sql(self, statement, database="postgres"):
        return self.run("psql", "-h", "127.0.0.1", "-p", self.port, "-U", "bdk", "-d", database, "-Atc", statement)

    def new_database(self):
        name = f"db{next(self._names)}"
        assert self.sql(f"CREATE DATABASE {name}").returncode == 0
        return f"postgresql://bdk:{PASSWORD}@127.0.0.1:{self.port}/{name}"


class Temporal(Peer):
    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    def command(self):
        return ["temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "-p", self.port, "-f", "db"]

    def probe(self):
        return self.run("temporal", "operator", "namespace", "describe", "-n", "default", "--address", self.address)
