"""Steady, mixed load for some minutes (default 30). Memory, threads and file handles must stay flat."""

import asyncio
import sys
from itertools import count
from time import perf_counter as now

from harness import TEXT, Bdk, Goals, bench, serving
from webhooks import delivery, with_channel

SAMPLES = 10
PLAIN_CLIENTS = 10

pull_numbers = count(1)


async def request(server, method, path, **options):
    async with server.http.request(method, path, **options) as response:
        return await response.json()


async def begin(server):
    """The path of a session whose turn is running."""
    return "/v1/session/" + (await request(server, "POST", "/v1/session", json={"message": TEXT}))["sessionId"]


async def converse(server):
    session = {}
    for _ in range(10):
        await server.turn(session)


async def stop_and_delete(server):
    path = await begin(server)
    await asyncio.sleep(0.1)
    await request(server, "POST", f"{path}/stop", json={})
    await request(server, "DELETE", path)


async def hang_up(server):
    async with server.http.get(f"{await begin(server)}/stream") as response:
        await response.content.readline()
        await asyncio.sleep(0.2)
        response.close()


async def look_around(server):
    await request(server, "GET", "/v1/sessions")
    await request(server, "POST", "/v1/tools/get_weather", json={"input": {"city": "Paris"}})
    await asyncio.sleep(0.1)


async def err(server):
    await request(server, "POST", "/v1/session", data=b"{", raise_for_status=False)
    await request(server, "GET", "/v1/session/none/events", raise_for_status=False)
    await asyncio.sleep(0.1)


async def deliver(server):
    body, headers = delivery(next(pull_numbers))
    await request(server, "POST", "/v1/channels/github", data=body, headers=headers)
    await asyncio.sleep(0.1)


async def repeat(work, server, seconds):
    end = now() + seconds
    while now() < end:
        await work(server)


async def main(minutes):
    goals, samples, seconds = Goals(), [], minutes * 60 / SAMPLES
    others = (converse, stop_and_delete, hang_up, look_around, err, deliver)
    with bench(MODEL_CHUNK_DELAY="0.005") as (work, env):
        async with serving(Bdk("--allow-anonymous"), work, with_channel(work, env)) as server:
            for _ in range(SAMPLES):
                loads = [server.load(PLAIN_CLIENTS, seconds), *(repeat(each, server, seconds) for each in others)]
                turns, *_ = await asyncio.gather(*loads)
                await asyncio.sleep(1)  # Until the last turns have ended.
                samples.append((server.memory_mib(), server.process.num_threads(), server.process.num_fds()))
                print("{} plain turns: {:.1f} MiB, {} threads, {} file handles".format(turns, *samples[-1]), flush=True)
    for name, first, last in zip(("MiB", "threads", "file handles"), samples[1], samples[-1], strict=True):
        goals.at_most("growth since the second sample", last - first, 5, name)
    return goals


if __name__ == "__main__":
    asyncio.run(main(float(sys.argv[1]) if len(sys.argv) > 1 else 30)).finish()
