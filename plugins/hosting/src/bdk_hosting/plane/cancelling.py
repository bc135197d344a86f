"""Cancels all that an agent is doing, through its own API."""

from typing import Any

import httpx

from bdk.errors import BdkError, NotFoundError
from bdk_client.client import Client
from bdk_hosting.running.instance import Instance
from bdk_server.workers.proxy import ORIGIN


async def cancel_runs(instance: Instance) -> dict[str, Any]:
    transport = httpx.AsyncHTTPTransport(uds=str(instance.socket_path))
    cancelled, failed = 0, []
    with instance.serving():
        async with Client(ORIGIN, bearer_token=instance.token, transport=transport, patience=0) as agent:
            # First, so that none wakes a session that has just been stopped.
            reminders = (await agent.request("DELETE", "/v1/reminders"))["cancelled"]
            for session_id in await _busy(agent):
                try:
                    cancelled += await agent.stop(session_id, drop_waiting=True)
                except NotFoundError:
                    pass
                except BdkError:
                    failed.append(session_id)
    return {"cancelledRuns": cancelled, "cancelledReminders": reminders, "failed": failed}


async def _busy(agent: Client) -> list[str]:
    found, cursor = [], None
    while True:
        page = await agent.sessions(limit=500, cursor=cursor)
        found += [each.session_id for each in page.sessions if each.status in ("queued", "running", "parked")]
        if not (cursor := page.next_cursor):
            return found
