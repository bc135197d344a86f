"""A redeploy with a warm cache, and what the alias adds to a request. Needs git and bubblewrap."""

import asyncio
import statistics
import sys
from time import perf_counter as now

import aiohttp
from harness import HERE, Bdk, Goals, bench, serving

sys.path.insert(0, str(HERE.parent))
from tests.hosting.git_server import GitServer
from tests.hosting.plane import control_plane

REDEPLOYS = 3
REQUESTS = 1000


async def alias_cost(work, env, alias, token):
    """The same request to the same agent, alternately straight to `bdk serve` and through the alias."""
    direct, aliased = [], []
    async with serving(Bdk(), work, env) as server, aiohttp.ClientSession(raise_for_status=True) as http:
        for _ in range(REQUESTS):
            for base, times in ((server.url, direct), (alias, aliased)):
                start = now()
                async with http.get(f"{base}/v1/tools", headers={"X-Agent-Alias-Token": token}) as response:
                    if b"weather" not in await response.read():
                        raise SystemExit("the agent's tools are missing")
                times.append((now() - start) * 1e3)
    return statistics.median(aliased) - statistics.median(direct)


def main():
    goals, shared = Goals(), ("OPENAI_BASE_URL", "OPENAI_API_KEY")
    with bench() as (work, env), GitServer(work / "git") as git:
        project, seconds = work / "agent", []
        git.publish(project, "agent")
        with control_plane(work, *(f"--share-env={name}" for name in shared), env=env | git.env) as plane:
            user = plane.user("bench")
            first = user.json("deploy", cwd=project)
            for number in range(REDEPLOYS):
                (project / "notes.txt").write_text(str(number))
                git.publish(project)
                start = now()
                user.json("deploy", cwd=project)
                seconds.append(now() - start)
            goals.at_most("redeploy, the slowest", max(seconds), 10, "s")
            added = asyncio.run(alias_cost(work, env, first["aliasUrl"], first["aliasToken"]))
            goals.at_most("added by the alias, at the median", added, 5, "ms")
    goals.finish()


if __name__ == "__main__":
    main()
