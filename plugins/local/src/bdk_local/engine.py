"""Keeps the inference engine in a child process.

There its logs cannot reach our output, a download or a load can be abandoned at any moment, and running out of memory
ends one turn and not the agent. `bdk_local.worker` describes the lines that the two exchange.
"""

import asyncio
import json
import os
import sys
import tempfile
import time
from collections.abc import AsyncGenerator
from itertools import count
from typing import IO, Any

from bdk import processes
from bdk.models import ModelError, Timeouts
from bdk.text import shorten
from bdk_local.progress import Progress

MAX_LINE_BYTES = 2**24
GRACE_SECONDS = 2


class Engine:
    """Does one job at a time. The process starts with the first job, and again after it has died."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._worker: _Worker | None = None
        self._busy = asyncio.Lock()
        self._ids = count(1)
        self._progress = Progress()
        self._timeouts = Timeouts.read(os.environ)

    async def ask(self, job: dict[str, Any] | None) -> AsyncGenerator[dict[str, Any]]:
        """The chunks of the answer to `job`. Closing the generator stops the work."""
        async with self._busy:
            worker = self._worker = self._worker or await _Worker.start(self._source)
            job_id = next(self._ids)
            worker.send(id=job_id, job=job)
            began = time.monotonic()
            try:
                while chunk := await self._receive(worker, began):
                    if "status" in chunk:
                        self._progress.show(chunk["status"], chunk["percent"])
                        began = time.monotonic()  # A download is no part of the reply.
                    elif "fatal" in chunk:
                        break
                    elif chunk["id"] == job_id:
                        yield chunk
                        if chunk.get("last"):
                            return
            finally:
                worker.send(id=None, job=None)
            cause = chunk["fatal"] if chunk else await worker.cause_of_death()
            await self.aclose()
            raise ModelError(cause)

    async def _receive(self, worker: "_Worker", began: float) -> dict[str, Any]:
        """A worker that runs out of time is ended, as it may never take another job."""
        left = began + self._timeouts.total - time.monotonic()
        try:
            async with asyncio.timeout(min(left, self._timeouts.idle)):
                return await worker.receive()
        except TimeoutError:
            await self.aclose()
            raise (self._timeouts.too_slow() if left < self._timeouts.idle else self._timeouts.silent()) from None

    async def aclose(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            await worker.end()


class _Worker:
    def __init__(self, process: asyncio.subprocess.Process, log: IO[bytes]) -> None:
        assert process.stdin
        assert process.stdout
        self._process, self._input, self._output, self._log = process, process.stdin, process.stdout, log

    @classmethod
    async def start(cls, source: str) -> "_Worker":
        log = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `end`
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "bdk_local.worker", source),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=log,
            env={**os.environ, "RUST_LOG": "error", "NO_COLOR": "1"},
            limit=MAX_LINE_BYTES,
            start_new_session=True,  # Ctrl-C stops a turn, and must not cost the loaded model.
        )
        return cls(process, log)

    def send(self, **message: object) -> None:
        if not self._input.is_closing():
            self._input.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> dict[str, Any]:
        """Empty once the process has ended."""
        line = await self._output.readline()
        return json.loads(line) if line.endswith(b"\n") else {}

    async def cause_of_death(self) -> str:
        status = await self._process.wait()
        if status == -9:
            return "The embedded model was killed, most likely for lack of memory. Free some, or use a smaller model."
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 2**16))
        last_words = shorten(self._log.read().decode(errors="replace"), 300, keep_end=True)
        return f"The embedded model's engine ended with status {status}. {last_words}".strip()

    async def end(self) -> None:
        self._input.close()
        self._log.close()
        await processes.end(self._process, grace=GRACE_SECONDS)
