"""Every command and route, on a small and a large input. None may grow faster than its input.

    python benchmarks/wide.py [NAME...]

Each NAME is a module of `wide_cases/`, whose cases are written with `timing.py`. A label starts with its command's
name, or is a route's method and path. With no NAME all run, and an untimed command or agent route is a miss.
"""

import asyncio
import gc
import json
import re
import subprocess
import sys
from importlib import import_module

from harness import BDK, HERE, Bdk, Goals, bench, serving
from timing import Case, Timer

REMOTE_MS = 300
NOISE_MS = 5


async def run(case, goals):
    small, large = Timer(), Timer()
    gc.collect()
    gc.freeze()  # Or a case that runs in this process would pay for scanning what earlier ones imported.
    await case.measure(small, case.small)
    await case.measure(large, case.large)
    print(f"\n{case.small:,} and {case.large:,} {case.unit}")
    for label, few in small.times.items():
        if label in small.remote:
            goals.at_most(f"  {label}, small", few, REMOTE_MS, "ms")
        allowed = round(few * case.large / case.small * 1.5) + NOISE_MS
        goals.at_most(f"  {label}: small {few:.1f} ms, large", large.times[label], allowed, "ms")
    return set(small.times)


def untimed_commands(labels):
    catalogue = json.loads(subprocess.check_output([BDK, "--describe", "--json"]))
    names = [command["name"] for command in catalogue["commands"]]
    timed = {max((n for n in names if f"{label} ".startswith(f"{n} ")), key=len, default=None) for label in labels}
    return [name for name in names if name not in timed]


async def untimed_routes(labels):
    with bench() as (work, env):
        async with serving(Bdk("--dev"), work, env) as server, server.http.get("/v1/openapi.json") as response:
            paths = (await response.json())["paths"]
    routes = [f"{method.upper()} {re.sub('{.*?}', '{}', path)}" for path in paths for method in paths[path]]
    timed = {label.partition("?")[0] for label in labels}
    return [route for route in routes if route not in timed]


async def main(names):
    goals, labels = Goals(), set()
    sys.path.append(str(HERE.parent))  # The cases borrow the stand-ins of the tests.
    for name in names or sorted(file.stem for file in HERE.glob("wide_cases/*.py")):
        for case in vars(import_module(f"wide_cases.{name}")).values():
            if isinstance(case, Case):
                labels |= await run(case, goals)
    if not names:
        untimed = untimed_commands(labels) + await untimed_routes(labels)
        goals.at_most(f"\nNot timed {untimed}", len(untimed), 0, "commands and routes")
    return goals


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:])).finish()
