"""Cancels all that an agent is doing, through its own API."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx

from bdk.clock import timestamp
from bdk.errors import BdkError, NotFoundError
from bdk_client.client import Client
from bdk_hosting.running.instance import Instance
from bdk_server.workers.proxy import ORIGIN


async def count_runs(instance: Instance) -> dict[str, int]:
    async with _client(instance) as agent:
        reminders = (await agent.request("GET", "/v1/reminders"))["reminders"]
        return {"runs": len(await busy_sessions(agent)), "reminders": len(reminders)}


async def cancel_runs(instance: Instance) -> dict[str, Any]:
    cancelled, failed = 0, []
    async with _client(instance) as agent:
        # First, so that none wakes a session that has just been stopped.
        reminders = (await agent.request("DELETE", "/v1/reminders"))["cancelled"]
        for session_id in await busy_sessions(agent):
            try:
                cancelled += await agent.stop(session_id, drop_waiting=True)
            except NotFoundError:
                pass
            except BdkError:
                failed.append(session_id)
    return {"cancelledRuns": cancelled, "cancelledReminders": reminders, "failed": failed}


async def busy_sessions(agent: Client) -> list[str]:
    """A session that changes during the listing jumps to its front, behind the cursor. So the front is read twice."""
    began = timestamp()
    return list(dict.fromkeys([*await _busy_since(agent, ""), *await _busy_since(agent, began)]))


async def _busy_since(agent: Client, moment: str) -> list[str]:
    sessions = agent.each_session(page_size=500, updated_since=moment)
    return [each.session_id async for each in sessions if each.status in ("queued", "running", "parked")]


@asynccontextmanager
async def _client(instance: Instance) -> AsyncIterator[Client]:
    transport = httpx.AsyncHTTPTransport(uds=str(instance.socket_path))
    with instance.serving():
        async with Client(ORIGIN, bearer_token=instance.token, transport=transport, patience=0) as agent:
            yield agent
