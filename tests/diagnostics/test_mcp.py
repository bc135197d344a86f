import asyncio
import json

import pytest
from mcp import Client

from bdk.testing import serve, write_project
from bdk_diagnostics.mcp_server import open_server
from tests.diagnostics.support import FILES, SECRET, data, refusal


def in_process(machine, monkeypatch, **values):
    monkeypatch.setenv("XDG_RUNTIME_DIR", machine.env["XDG_RUNTIME_DIR"])
    values = {"toolset": [], "runtime": None, "workspace": str(machine.repo), **values}
    return Client(open_server(values).enter_result.server)


async def test_the_official_client_diagnoses_a_failing_tool(shop):
    await asyncio.to_thread(shop.bdk, "run", "--url", shop.server.url, "--message", "Coffee?")
    async with shop.mcp() as client:
        tools = (await client.list_tools()).tools
        assert all(tool.annotations.read_only_hint for tool in tools)
        assert [each["runtimeId"] for each in (await data(client, "runtimes_list"))["runtimes"]] == [shop.id]

        errors = (await data(client, "errors"))["errors"]
        [failure] = [each for each in errors if "KeyError" in each["message"]]
        assert (failure["toolName"], failure["args"]) == ("price", {"item": "coffee"})
        assert 'shop.py", line 8, in price' in failure["exception"]

        events, start = [], 0
        while start is not None:
            page = await data(client, "session_events", session=failure["sessionId"], start=start, limit=4)
            events, start = events + page["events"], page["next"]
        assert events == (await data(client, "session_events", session=failure["sessionId"]))["events"]
        assert any(event["index"] == failure["index"] and event["data"]["isError"] for event in events)

        logs = await data(client, "logs", level="warning", text="REFUSED")
        assert logs["entries"][0]["message"].endswith("refused [redacted]")
        assert SECRET not in json.dumps([errors, events, logs])

        metrics = await data(client, "metrics")
        assert metrics["tools"]["price"]["errors"] == 1
        assert metrics["usage"]["outputTokens"] >= 10
        assert (await data(client, "health"))["status"] == "ok"
        assert "bot/tools/shop.py" in [tool["source"] for tool in (await data(client, "tools"))["tools"]]
        page = (await data(client, "docs_search", query="nonce socket"))["hits"][0]["page"]
        assert "nonce" in (await data(client, "docs_get", page=page))["markdown"]

        assert await refusal(client, "project_call", operation="seed_products") == "toolset_mismatch"
        assert await refusal(client, "project_call", operation="wipe_shop", toolset="admin") == "toolset_disabled"
        flood = await client.call_tool("bdk_project_call", {"operation": "flood"})
        assert flood.structured_content["truncated"]
        assert len(flood.content[0].text) < 65_000


async def test_operations_and_admin_tools(shop, monkeypatch):
    async with in_process(shop, monkeypatch, toolset=["operations, Admin"]) as client:
        assert (await data(client, "call_tool", tool="price", arguments={"item": "tea"}))["result"] == 3
        assert (await data(client, "schedules"))["schedules"][0]["id"] == "daily"
        session = (await data(client, "fire_schedule", schedule="daily"))["sessionId"]

        async def parked():
            async with asyncio.timeout(60):
                while not (found := (await data(client, "outbox"))["parked"]):
                    await asyncio.sleep(0.05)
            return found[0]

        item = await parked()
        assert (item["text"], item["error"]) == ("Done.", "The desk is closed.")
        assert await data(client, "retry_parked", item=item["id"]) == {"retried": 1}
        await parked()
        for halfway in ({}, {"confirm": True}, {"confirmation": "discard parked"}):
            assert await refusal(client, "discard_parked", **halfway) == "confirmation_required"
        assert await data(client, "discard_parked", confirm=True, confirmation="discard parked") == {"discarded": 1}
        assert (await data(client, "inbox"))["counts"] == {"waiting": 0, "parked": 0}
        assert await data(client, "cancel_reminders", confirm=True, confirmation="cancel reminders") == {"cancelled": 0}

        assert await data(client, "stop_session", session=session) == {"stopped": False}
        assert len((await data(client, "sessions", search=session))["sessions"]) == 1
        await data(client, "delete_session", session=session, confirm=True, confirmation="delete session")
        assert (await data(client, "sessions", search=session))["sessions"] == []

        wipe = {"operation": "wipe_shop", "toolset": "admin", "confirm": True}
        assert await refusal(client, "project_call", **wipe, confirmation="yes") == "confirmation_required"
        assert await data(client, "project_call", **wipe, confirmation="wipe shop") == "wiped"
        assert await refusal(client, "project_call", operation="broken", toolset="operations") == "operation_failed"
        assert (await data(client, "profile", seconds=0.05))["stacks"][0]["stack"]
        assert "Serve.perform" in str(await data(client, "tasks"))


@pytest.mark.parametrize(("runtime", "code"), [(None, "no_runtime_found"), ("gone-1", "selected_runtime_unavailable")])
async def test_without_a_server(machine, monkeypatch, runtime, code):
    async with in_process(machine, monkeypatch, runtime=runtime) as client:
        assert await refusal(client, "logs") == code


@pytest.mark.heavy
async def test_an_agent_in_a_worker_is_reached_through_its_server(machine, monkeypatch):
    write_project(machine.repo / "near", FILES)
    write_project(machine.repo / "apart", FILES | {".env": "OWN=1"})
    with serve(machine.repo, "--mode", "multi", "--diagnostics", env=machine.env) as server:
        async with in_process(machine, monkeypatch) as client:
            assert len((await data(client, "runtimes_list"))["runtimes"]) == 1
            assert await refusal(client, "logs") == "agent_required"
            assert await refusal(client, "logs", agent="nobody") == "unknown_agent"
            worker = (await data(client, "health"))["agents"]["apart"]["worker"]["pid"]
            assert (await data(client, "health", agent="apart"))["status"] == "ok"
            assert await data(client, "project_call", operation="pid", agent="apart") == worker
            assert await data(client, "project_call", operation="pid", agent="near") == server.process.pid
    assert not [path for path in machine.runtimes.parent.rglob("*") if not path.is_dir()]


def test_tools_come_in_pages(shop):
    def listed(*options):
        output = shop.bdk("host", "run", "tools", "--json", "--", *options).json["output"]
        return [tool["name"] for tool in output["tools"]], output["next"]

    assert listed("--search=E", "--limit=1")[1] == 1
    assert listed("--search=PRICE") == (["price"], None)
    assert listed("--search=price", "--start=1") == ([], None)
