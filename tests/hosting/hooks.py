"""GitHub's webhooks, and an agent that notes the ones that it gets."""

import json

import httpx

from tests.github.standin import signed

LISTENER = {
    "bot/instructions.md": "Help.",
    "bot/channels/github.py": """
from bdk_github import GitHubChannel
channel = GitHubChannel()

@channel.on_other("release")
async def note(event, ctx):
    await ctx.kv.update("tags", lambda tags: [*tags, event.raw["release"]["tag_name"]], default=[])
""",
    "bot/tools/seen.py": '''
import os
from bdk import Context, tool

@tool(effect="read")
async def seen(ctx: Context) -> dict:
    """The tags so far, and the GitHub token backwards."""
    return {"tags": await ctx.kv.get("tags", []), "token": os.environ.get("GITHUB_TOKEN", "")[::-1]}
''',
}


def release_hook(secret, repo, tag, **release):
    payload = {"action": "published", "release": {"tag_name": tag, **release}, "repository": {"full_name": repo}}
    hook = signed("release", payload | {"sender": {"login": "someone", "type": "User"}}, secret)
    return {"content": hook.body, "headers": {**hook.headers, "X-GitHub-Delivery": tag}}


def announce(user, repo, tag, secret=None):
    webhook = user.http.post("/v1/account/webhook").json()
    return httpx.post(webhook["urls"]["github"], verify=False, **release_hook(secret or webhook["secret"], repo, tag))


def seen(url, headers=None):
    answer = httpx.post(f"{url}/v1/tools/seen", json={"input": {}}, headers=headers, verify=False, timeout=60)
    result = answer.raise_for_status().json()["result"]
    return json.loads(result) if isinstance(result, str) else result
