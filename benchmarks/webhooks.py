"""A burst of signed GitHub deliveries: how quickly each is acknowledged, and whether each is handled once.

Each is a new pull request's 25 KB payload, sent by one of 50 senders. The handler records it and starts no turn, so
what is timed is verifying, parsing and storing durably, while earlier deliveries are being handled.
"""

import asyncio
import hmac
import json
from collections import Counter
from time import perf_counter as now
from time import process_time
from urllib.parse import urlsplit

import uvloop
from harness import Bdk, Goals, bench, serving

DELIVERIES, SENDERS, SECRET = 1000, 50, "benchmark"
CHANNEL = """
from bdk_github import GitHubChannel

channel = GitHubChannel()


@channel.on_pull_request
def record(pr):
    with open("handled", "a") as file:
        file.write(f"{pr.number}\\n")
"""


def with_channel(work, env):
    """Gives the agent the channel, and returns its environment, which holds no token."""
    (work / "agent/bot/channels").mkdir()
    (work / "agent/bot/channels/github.py").write_text(CHANNEL)
    env = {name: value for name, value in env.items() if not name.startswith(("GITHUB_", "GH_"))}
    return env | {"GITHUB_WEBHOOK_SECRET": SECRET}


def delivery(number, links=110):
    repo = {"full_name": "acme/shop"} | {
        f"link_{at}_url": f"https://api.github.com/repos/acme/shop/{at}/x" for at in range(links)
    }
    end = {"ref": "topic", "sha": f"{number:040x}", "repo": repo}
    sender = {"login": "wanda", "type": "User"}
    pull = {"number": number, "title": "Change", "body": "Words. " * 500, "user": sender, "head": end, "base": end}
    body = json.dumps({"action": "opened", "pull_request": pull, "repository": repo, "sender": sender}).encode()
    signature = "sha256=" + hmac.digest(SECRET.encode(), body, "sha256").hex()
    return body, {"X-GitHub-Event": "pull_request", "X-GitHub-Delivery": str(number), "X-Hub-Signature-256": signature}


async def burst(server, deliveries):
    """The sorted milliseconds to each answer, and how many were taken as new."""
    waiting, times, accepted = list(deliveries), [], []

    async def sender():
        while waiting:
            body, headers = waiting.pop()
            start = now()
            async with server.http.post("/v1/channels/github", data=body, headers=headers) as response:
                accepted.append((await response.json())["accepted"])
            times.append((now() - start) * 1e3)

    await asyncio.gather(*(sender() for _ in range(SENDERS)))
    return sorted(times), sum(accepted)


async def all_at_once(server, deliveries):
    """The sorted milliseconds to each answer, with a connection for each.

    Over bare streams: an HTTP client would take about as much CPU as the server, and its time would count too.
    """

    def encoded(body, headers):
        headers = headers | {"Host": "127.0.0.1", "Connection": "close", "Content-Length": len(body)}
        lines = ["POST /v1/channels/github HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
        return "\r\n".join([*lines, "", ""]).encode() + body

    async def sender(request):
        start = now()
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(server.url).port)
        writer.write(request)
        answer = await reader.read()
        writer.close()
        if b'"accepted":1' not in answer:
            raise SystemExit(f"not accepted: {answer[-300:]!r}")
        return (now() - start) * 1e3

    requests = [encoded(*each) for each in deliveries]
    theirs, ours = server.cpu_ms(), process_time()
    times = await asyncio.gather(*map(sender, requests))
    print(f"CPU, all at once: server {server.cpu_ms() - theirs:.0f} ms, senders {(process_time() - ours) * 1e3:.0f} ms")
    return sorted(times)


async def main():
    goals, deliveries = Goals(), [delivery(number) for number in range(1, DELIVERIES + 1)]
    with bench() as (work, env):
        handled = work / "handled"
        handled.touch()

        async def handling(count):
            end = now() + 120
            while len(handled.read_text().split()) < count and now() < end:
                await asyncio.sleep(0.05)

        async with serving(Bdk(), work, with_channel(work, env)) as server:
            cpu, start = server.cpu_ms(), now()
            times, accepted = await burst(server, deliveries)
            acknowledged = now() - start
            await handling(accepted)
            print(f"acknowledged in {acknowledged:.1f} s, handled in {now() - start:.1f} s")
            print(f"server CPU: {(server.cpu_ms() - cpu) / DELIVERIES:.1f} ms a delivery")
            _, repeated = await burst(server, deliveries)
            counts = Counter(handled.read_text().split())
            large, _ = await burst(server, [delivery(DELIVERIES + 1, links=100_000)])
            await handling(DELIVERIES + 1)
            at_once = await all_at_once(server, [delivery(10_000 + n) for n in range(DELIVERIES)])
    print(f"acknowledgement p50: {times[len(times) // 2]:.1f} ms")
    goals.at_most("acknowledgement p99", times[len(times) * 99 // 100], 250, "ms")
    goals.at_most("acknowledgement p99, all at once", at_once[DELIVERIES * 99 // 100], 250, "ms")
    goals.at_most("acknowledgement of one 21 MiB delivery", large[0], 2000, "ms")
    goals.at_most("not handled exactly once", DELIVERIES - list(counts.values()).count(1), 0, "deliveries")
    goals.at_most("redeliveries taken as new", repeated, 0, "deliveries")
    goals.finish()


if __name__ == "__main__":
    uvloop.run(main())
