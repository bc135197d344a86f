import asyncio
import os
import signal
from asyncio.subprocess import PIPE

import pytest

from bdk.processes import capture, end


async def test_a_program_s_status_and_output_are_captured():
    assert await capture(["sh", "-c", r"printf 'a\377'; printf b >&2; exit 3"]) == (3, "a\ufffd", "b")


async def test_cancelling_does_not_wait_for_what_the_program_left_behind(tmp_path):
    file = tmp_path / "pid"
    # The output fills the pipe, so the file appears only once `capture` is reading.
    script = "head -c 1000000 /dev/zero; sleep 60 & echo $! > new; mv new pid; wait"
    running = asyncio.create_task(capture(["sh", "-c", script], cwd=tmp_path))
    while not file.exists():
        await asyncio.sleep(0.01)
    running.cancel()
    await asyncio.wait([running], timeout=10)
    os.kill(int(file.read_text()), signal.SIGKILL)
    assert running.cancelled()


@pytest.mark.parametrize(
    ("trap", "grace", "status"), [("-", 60, -signal.SIGTERM), ("''", 0.05, -signal.SIGKILL), ("-", 0, -signal.SIGKILL)]
)
async def test_ending_a_group_leaves_nothing_that_holds_its_pipe(trap, grace, status):
    script = f"trap {trap} TERM; (echo; exec sleep 60) & wait"
    process = await asyncio.create_subprocess_exec("sh", "-c", script, stdout=PIPE, start_new_session=True)
    await process.stdout.readline()
    async with asyncio.timeout(30):
        await end(process, grace=grace, group=True)
        assert (process.returncode, await process.stdout.read()) == (status, b"")
    await end(process, grace=grace)  # Once more is harmless.
