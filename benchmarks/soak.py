"""Steady load for some minutes (default 30). Memory, threads and file handles must stay flat."""

import asyncio
import sys

from harness import Bdk, Goals, bench, serving

SAMPLES = 10


async def main(minutes):
    goals, samples = Goals(), []
    with bench(MODEL_CHUNK_DELAY="0.005") as (work, env):
        async with serving(Bdk(), work, env) as server:
            for _ in range(SAMPLES):
                turns = await server.load(16, minutes * 60 / SAMPLES)
                samples.append((server.memory_mib(), server.process.num_threads(), server.process.num_fds()))
                print("{} turns: {:.1f} MiB, {} threads, {} file handles".format(turns, *samples[-1]), flush=True)
    for name, first, last in zip(("MiB", "threads", "file handles"), samples[1], samples[-1], strict=True):
        goals.at_most("growth since the second sample", last - first, 5, name)
    return goals


if __name__ == "__main__":
    asyncio.run(main(float(sys.argv[1]) if len(sys.argv) > 1 else 30)).finish()
