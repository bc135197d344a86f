"""Logs of many pages, through the routes of an agent in this process."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx
import pytest

from bdk.errors import NotFoundError
from bdk.sessions import OPERATOR, Send
from bdk.testing import ScriptedModel, write_project
from bdk_server.embedding import AgentApp

TURNS = 4


@asynccontextmanager
async def long_session(tmp_path, monkeypatch):
    monkeypatch.setattr("bdk_runtime.sqlite.store.PAGE_BYTES", 1)
    with ScriptedModel(lambda _: "Sunny.").serve() as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        app = AgentApp(write_project(tmp_path, {"bot/instructions.md": "Hi."}), authenticate=lambda _: OPERATOR)
        async with app.lifespan():
            target, session_id = app.host.target(), None
            for _ in range(TURNS):
                session_id = (await target.send(Send(message="Hi", session_id=session_id))).session_id
                events = [event async for event in target.stream(session_id, until_idle=True)]
            yield app, session_id, events


async def test_others_get_a_turn_between_the_pages_of_a_log(tmp_path, monkeypatch):
    async with long_session(tmp_path, monkeypatch) as (app, session_id, events):
        read, loop, was_free = app.host.store.events, asyncio.get_running_loop(), []

        async def watched(*arguments):
            was_free.append(False)
            loop.call_soon(was_free.__setitem__, len(was_free) - 1, True)
            assert all(was_free[:-1])
            return await read(*arguments)

        monkeypatch.setattr(type(app.host.store), "events", lambda _, *arguments: watched(*arguments))
        path, answers = f"/v1/session/{session_id}", {}
        tails = ("events", "events?format=json", "stream?until=idle", "cost", "prompts/none")
        step = f"/v1/playground/sessions/{session_id}/steps/{events[-1].index}"
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as http:
            for route in (*(f"{path}/{tail}" for tail in tails), step):
                was_free.clear()
                answers[route.removeprefix(f"{path}/")] = answer = await http.get(route)
                assert answer.status_code in (200, 404), route
                assert len(was_free) >= TURNS, route
    lines = [json.loads(line) for line in answers["events"].text.splitlines()]
    assert [line["index"] for line in lines] == [event.index for event in events]
    assert answers["events?format=json"].json()["events"] == lines
    report = answers["cost"].json()
    assert len(report["turns"]) == TURNS
    assert report["usage"]["inputTokens"] == TURNS * report["turns"][0]["usage"]["inputTokens"] > 0


async def test_a_log_that_is_deleted_while_it_is_read_does_not_pass_for_whole(tmp_path, monkeypatch):
    async with long_session(tmp_path, monkeypatch) as (app, session_id, _):
        pages = app.host.target().pages(session_id)
        await anext(pages)
        await app.host.target().delete(session_id)
        with pytest.raises(NotFoundError):
            await anext(pages)
