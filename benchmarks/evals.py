"""Times `bdk eval` on tables of two-step cases, against the scripted model at concurrency 50.

python benchmarks/evals.py [SMALL LARGE]     # default: 1000 10000
"""

import json
import resource
import subprocess
import sys
from time import perf_counter as now

from harness import BDK, Goals, bench

CASE = """
from bdk_evals import case, includes


@case(table="rows.jsonl")
async def weather(t, row):
    await t.send(row["prompt"])
    t.succeeded()
    t.called_tool("get_weather", {"city": "Paris"}, count=1)
    t.check(t.reply, includes("w49"))
"""


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(count):
    """Seconds for the whole command, with its artifacts, on fresh state."""
    with bench() as (work, env):
        evals = work / "agent" / "evals"
        evals.mkdir()
        (evals / "table.eval.py").write_text(CASE)
        (evals / "rows.jsonl").write_text("".join(f'{{"prompt": "Weather in Paris? {n}"}}\n' for n in range(count)))
        command = [BDK, "eval", "--dir", work / "agent", "--max-concurrency", "50", "--json"]
        start, cpu = now(), cpu_seconds()
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        elapsed, cpu = now() - start, cpu_seconds() - cpu
    if done.returncode or json.loads(done.stdout)["passed"] != count:
        raise SystemExit(f"not every case passed: {done.stderr[-500:]}")
    print(f"{count} cases: {elapsed:.1f} s, {cpu:.1f} s of CPU", flush=True)
    return elapsed


if __name__ == "__main__":
    small, large = map(int, sys.argv[1:] or (1000, 10_000))
    goals, seconds = Goals(), measure(small)
    goals.at_most("time for 1,000 cases", seconds * 1000 / small, 10, "s")
    goals.at_most(
        f"time for a case among {large}, against {small}", measure(large) / large / (seconds / small), 1.25, "x"
    )
    goals.finish()
