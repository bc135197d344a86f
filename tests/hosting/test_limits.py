"""What one sandbox may take."""

import asyncio
import sys
from pathlib import Path

import pytest

from bdk.errors import BdkError
from bdk_hosting.plane.config import Config
from bdk_hosting.running import sandbox
from bdk_hosting.running.limits import Limits

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(sys.platform != "linux", reason="The sandbox needs Linux.")]

FORK = "for _ in range(3):\n    if not os.fork(): break\n"


def run(tmp_path, code, stay=30):
    config = Config(state_root=tmp_path, url="", local_url="", local_only=True, limits=Limits(128, 32))
    code = f"import os, threading, time\n{code}\ntime.sleep({stay})"
    job = sandbox.Job(command=[sandbox.PYTHON, "-c", code], cwd=Path("/"))
    return asyncio.run(sandbox.run(job, config, what="The job", seconds=60))


@pytest.mark.parametrize(
    "code",
    [
        FORK + "held = b'x' * 50_000_000",
        "for folder in ('/tmp', '/dev/shm'):\n    with open(folder + '/f', 'wb') as file:\n"
        "        file.writelines(bytes(10**6) for _ in range(70))",
    ],
    ids=["processes", "files"],
)
def test_memory_counts_as_a_sum(tmp_path, code):
    with pytest.raises(BdkError, match="over 128 MiB"):
        run(tmp_path, code)


def test_pages_that_processes_share_count_once(tmp_path):
    code = "held = b'x' * 50_000_000\nprint(open('/proc/self/oom_score_adj').read())\n" + FORK
    assert run(tmp_path, code, stay=2) == ["1000"]


@pytest.mark.parametrize("child", ["os.wait() if os.fork() else os._exit(0)", "subprocess.run('true')"])
def test_brief_children_do_not_count_their_parents_memory_again(tmp_path, monkeypatch, child):
    monkeypatch.setattr(sandbox, "CHECK_SECONDS", 0.01)
    code = f"""
import subprocess
held, end = b'x' * 100_000_000, time.monotonic() + 3
while time.monotonic() < end:
    {child}
print('Done')"""
    assert run(tmp_path, code, stay=0) == ["Done"]


def test_threads_are_refused_or_ended(tmp_path):
    with pytest.raises(BdkError, match=r"over 32 processes|can't start new thread"):
        run(tmp_path, "for _ in range(60): threading.Thread(target=time.sleep, args=[30], daemon=True).start()")
