"""The alias in front of an agent that only echoes."""

import asyncio
import contextlib
from functools import partial
from types import SimpleNamespace

import aiohttp
from starlette.websockets import WebSocket

from bdk_hosting.plane import alias
from bdk_hosting.plane.identities import digest
from bdk_server.web.ports import address_url, listen
from bdk_server.web.running import HttpServer


def test_a_websocket_carries_nothing_more_once_its_token_is_rotated(monkeypatch):
    heard = []

    async def echo(scope, receive, send):
        await (socket := WebSocket(scope, receive, send)).accept()
        async for text in socket.iter_text():
            heard.append(text)
            await socket.send_text(text)

    async def talk(inner, outer):
        async with aiohttp.ClientSession() as http:
            instance = SimpleNamespace(client=http, token="inner", serving=contextlib.nullcontext)
            record = SimpleNamespace(token_digest=digest("old"))
            supervisor = SimpleNamespace(record=record, serving=lambda: asyncio.sleep(0, instance))
            plane = SimpleNamespace(fleet=SimpleNamespace(get=lambda team, slug: supervisor))
            async with (
                HttpServer(echo, inner).running(),
                HttpServer(partial(alias.handle, plane), outer).running(),
                http.ws_connect(f"{address_url(outer)}/a/acme/echo/", headers={"X-Agent-Alias-Token": "old"}) as socket,
            ):
                await socket.send_str("before")
                assert await socket.receive_str(timeout=60) == "before"
                record.token_digest = digest("new")
                await socket.send_str("after")
                assert (await socket.receive(timeout=60)).type is aiohttp.WSMsgType.CLOSE

    with listen("127.0.0.1", 0) as inner, listen("127.0.0.1", 0) as outer:
        monkeypatch.setattr("bdk_server.workers.proxy.ORIGIN", address_url(inner))
        asyncio.run(talk(inner, outer))
    assert heard == ["before"]
