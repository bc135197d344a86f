"""Times commands and routes for the cases of `wide.py`."""

import subprocess
from collections.abc import Callable
from contextlib import contextmanager
from time import perf_counter as now
from typing import NamedTuple

from harness import BDK


class Case(NamedTuple):
    measure: Callable
    unit: str
    small: int
    large: int


def case(unit, small, large):
    """Marks `async def measure(timer, count)`, which is run once with each count."""
    return lambda measure: Case(measure, unit, small, large)


class Timer:
    """The milliseconds of one run of a case, by label. Of several runs with one label, the best counts."""

    def __init__(self):
        self.times, self.remote = {}, set()

    @contextmanager
    def timing(self, label):
        began = now()
        yield
        self.times[label] = min((now() - began) * 1e3, self.times.get(label, float("inf")))

    def command(self, label, *arguments, runs=3, remote=False, status=0, **options):
        """Runs `bdk LABEL ARGUMENTS`, and returns its stdout. `remote` marks one that only talks to a server."""
        if "input" not in options:
            options["stdin"] = subprocess.DEVNULL
        for _ in range(runs):
            with self.timing(label):
                done = subprocess.run([BDK, *label.split(), *map(str, arguments)], capture_output=True, **options)
            if done.returncode != status:
                raise SystemExit(f"bdk {label} exited with {done.returncode}: {done.stderr[-500:]!r}")
        if remote:
            self.remote.add(label)
        return done.stdout

    async def route(self, http, label, *values, prefix="", runs=3, **options):
        """Requests a label such as `GET /v1/session/{}/cost`, with `values` in its braces, and returns the body."""
        method, path = label.split()
        for _ in range(runs):
            with self.timing(label):
                async with http.request(method, prefix + path.format(*values), **options) as response:
                    body = await response.read()
        return body
