"""Operations on the process: its status, its health, a profile and a task dump."""

import asyncio
import os
import sys
import threading
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from types import FrameType
from typing import Annotated, Any

import httpx
import psutil
from msgspec import Meta

from bdk import registry
from bdk.threads import in_thread
from bdk.wire import to_json
from bdk_diagnostics.inside.scope import Json, Limit, Scope

SAMPLE_SECONDS = 0.005
STACK_FRAMES = 8


async def status(scope: Scope) -> Json:
    """The server's address, agents, version, CPU time and memory."""
    endpoint, server = scope.endpoint, scope.endpoint.server
    about = {"runtimeId": endpoint.runtime_id, "url": server.url, "dev": server.settings.dev}
    about |= {"version": registry.version(), "startedAt": endpoint.started_at}
    return about | {"agents": to_json(list(server.agents)), "process": resources()}


async def health(scope: Scope) -> Any:
    """The state of each service and channel, and the error of an edit that did not load."""
    server = scope.endpoint.server
    # The route is what joins the reports of the server, its agents and its workers.
    transport = httpx.ASGITransport(server)  # type: ignore[arg-type]
    async with httpx.AsyncClient(transport=transport, base_url=server.url, trust_env=False) as client:
        path = f"{scope.chosen.prefix if scope.chosen and len(server.agents) > 1 else ''}/v1/health"
        response = await client.get(path, headers={"Authorization": f"Bearer {server.token}"})
    return response.raise_for_status().json()


async def profile(scope: Scope, seconds: Annotated[float, Meta(gt=0, le=60)] = 1.0, limit: Limit = 15) -> Json:
    """Sample every thread for some seconds: the stacks seen most, CPU use, and how long the event loop stalled."""
    began, cpu, stall = time.monotonic(), time.process_time(), 0.0
    sampling = asyncio.ensure_future(in_thread(lambda: _sample(began + seconds)))
    while not sampling.done():
        before = time.monotonic()
        await asyncio.sleep(SAMPLE_SECONDS)
        stall = max(stall, time.monotonic() - before - SAMPLE_SECONDS)
    took, (samples, stacks) = time.monotonic() - began, sampling.result()
    return {
        "seconds": round(took, 2),
        "samples": samples,
        "cpuPercent": round(100 * (time.process_time() - cpu) / took),
        "longestLoopStallMs": round(stall * 1000),
        "stacks": [
            {"thread": thread, "percent": round(100 * count / samples), "stack": list(stack)}
            for (thread, stack), count in stacks.most_common(limit)
        ],
    }


async def tasks(scope: Scope, limit: Limit = 50) -> Json:
    """Where each asyncio task and each thread is now, innermost frame first. Tasks at one place are counted."""
    running = asyncio.all_tasks()
    places = Counter(tuple(map(_place, _awaiting(task.get_coro())))[::-1][:STACK_FRAMES] for task in running)
    return {
        "taskCount": len(running),
        "tasks": [{"count": count, "stack": list(stack)} for stack, count in places.most_common(limit)],
        "threads": [{"thread": name, "stack": list(stack)} for name, stack in _other_threads()[:limit]],
    }


def resources() -> Json:
    process = psutil.Process()
    memory = round(process.memory_info().rss / 2**20, 1)
    used = {"cpuSeconds": round(time.process_time(), 2), "memoryMiB": memory, "threads": process.num_threads()}
    return {"pid": os.getpid(), **used}


def _sample(deadline: float) -> tuple[int, Counter[tuple[str, tuple[str, ...]]]]:
    samples, stacks = 1, Counter(set(_other_threads()))  # A pool's threads share a name.
    while time.monotonic() < deadline:
        time.sleep(SAMPLE_SECONDS)
        stacks.update(set(_other_threads()))
        samples += 1
    return samples, stacks


def _other_threads() -> list[tuple[str, tuple[str, ...]]]:
    names = {thread.ident: thread.name for thread in threading.enumerate()}
    return [
        (names.get(ident, str(ident)), tuple(_place(each) for each, _ in traceback.walk_stack(frame))[:STACK_FRAMES])
        for ident, frame in sys._current_frames().items()
        if ident != threading.get_ident()
    ]


def _awaiting(coroutine: Any) -> Iterator[FrameType]:
    """`Task.get_stack` gives only the outermost frame of a task that waits."""
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await


def _place(frame: FrameType) -> str:
    file = "/".join(frame.f_code.co_filename.split(os.sep)[-3:])  # noqa: PTH206 - runs for every frame of a sample
    return f"{frame.f_code.co_qualname} ({file}:{frame.f_lineno})"
