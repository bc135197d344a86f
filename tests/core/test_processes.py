import asyncio
import signal
from asyncio.subprocess import PIPE

import pytest

from bdk.processes import capture, end


async def test_a_program_s_status_and_output_are_captured():
    assert await capture(["sh", "-c", r"printf 'a\377'; printf b >&2; exit 3"]) == (3, "a\ufffd", "b")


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
