"""Runs `bdk` as a user does, in a process of its own."""

import json
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from attrs import frozen

from bdk.interpreter import launch_for

Env = Mapping[str, str | None]
"""Changes to this process's environment. `None` removes a variable."""


@frozen
class Finished:
    returncode: int
    stdout: str
    stderr: str

    @property
    def json(self) -> Any:
        """Stdout, parsed."""
        try:
            return json.loads(self.stdout)
        except ValueError:
            raise AssertionError(f"Stdout is not JSON: {self}") from None


@frozen
class Served:
    url: str
    process: subprocess.Popen[bytes]
    _logs: Path

    @property
    def stdout(self) -> str:
        """All that the server has printed so far."""
        return _read(self._logs / "stdout")

    @property
    def stderr(self) -> str:
        return _read(self._logs / "stderr")


def write_project(path: Path, files: Mapping[str, str]) -> Path:
    """Write `files`, by relative name and exactly as given, under `path`. Returns `path`."""
    path.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(text.encode())
    return path


def run(
    *args: str | Path,
    cwd: Path | None = None,
    env: Env | None = None,
    input: str = "",  # noqa: A002 - as in subprocess.run
    timeout: float = 100,
) -> Finished:
    """Run `bdk args` to its end. A failure is an exit status, not an exception."""
    argv, environment = _command(args, env)
    done = subprocess.run(argv, cwd=cwd, env=environment, input=input.encode(), capture_output=True, timeout=timeout)
    return Finished(done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))


@contextmanager
def serve(directory: Path, *args: str | Path, env: Env | None = None, timeout: float = 90) -> Iterator[Served]:
    """Run `bdk serve --mode single --port 0` until the block ends. `args` may name another mode or port."""
    given = {str(arg).partition("=")[0] for arg in args}
    defaults = [f"{name}={value}" for name, value in (("--mode", "single"), ("--port", 0)) if name not in given]
    argv, environment = _command(("serve", "--dir", directory, *defaults, *args), env)
    with tempfile.TemporaryDirectory(prefix="bdk-serve-") as folder:
        logs = Path(folder)
        with (logs / "stdout").open("wb") as stdout, (logs / "stderr").open("wb") as stderr:
            process = subprocess.Popen(argv, env=environment, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
        try:
            yield Served(_await_url(process, logs, timeout), process, logs)
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()
                process.wait()


def _await_url(process: subprocess.Popen[bytes], logs: Path, timeout: float) -> str:
    deadline = time.monotonic() + timeout
    while not (found := re.search(r"^Listening on (http://\S+)\s", _read(logs / "stdout"), re.MULTILINE)):
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"bdk serve did not start (exit status {process.poll()}):\n{_read(logs / 'stderr')}")
        time.sleep(0.01)
    return found[1]


def _command(args: tuple[str | Path, ...], changes: Env | None) -> tuple[list[str], dict[str, str]]:
    launch = launch_for(None, *map(str, args))
    return launch.argv, {name: value for name, value in {**launch.env, **(changes or {})}.items() if value is not None}


def _read(file: Path) -> str:
    return file.read_text("utf-8", "replace")
