import asyncio
import logging
import socket
from contextlib import ExitStack, nullcontext

import httpx
import pytest
from fastapi import APIRouter, FastAPI, Request
from fastapi.responses import Response, StreamingResponse
from hypothesis import given
from hypothesis import strategies as st

from bdk.errors import ConflictError, NotFoundError
from bdk.plugin import RouterSpec
from bdk.redaction import Redactor
from bdk_server.logs import MAX_FIELD_CHARS, RING_ENTRIES, LogHandler, LogRing
from bdk_server.routing import Routes
from bdk_server.web.errors import use_error_shape
from bdk_server.web.ports import listen, local_url
from bdk_server.web.running import HttpServer, fast_loop
from tests.server.support import failure


def test_a_taken_default_port_moves_on_and_an_explicit_one_fails_with_a_hint():
    with listen("127.0.0.1", 0) as taken:
        port = taken.getsockname()[1]
        with listen("127.0.0.1", None, default=port) as following:
            assert port < following.getsockname()[1] < port + 100
        with pytest.raises(ConflictError, match=rf"Port {port} is already in use.*Try --port [1-9]"):
            listen("127.0.0.1", port)


async def test_another_packs_app_gets_the_error_shape_and_the_body_limit():
    app = FastAPI()
    use_error_shape(app)

    @app.post("/things")
    async def add(thing: dict):
        raise NotFoundError("No shelf.")

    async def chunks():
        yield b'{"a": "' + b"x" * 200 + b'"}'

    with listen("127.0.0.1", 0) as listener:
        async with (
            HttpServer(app, listener, max_body_bytes=100).running(),
            httpx.AsyncClient(base_url=local_url(listener)) as http,
        ):
            assert failure(await http.post("/things", json={})) == (404, "not_found")
            assert failure(await http.post("/things", json=[])) == (400, "invalid_request")
            assert failure(await http.get("/things")) == (405, "method_not_allowed")
            assert failure(await http.post("/things", content=chunks())) == (413, "too_large")


@pytest.mark.parametrize(
    ("path", "kind", "may_end"),
    [
        ("/v1/session/s/stream", "application/x-ndjson", True),
        ("/v1/mcp", "text/event-stream", True),
        ("/v1/session/s/stream?until=idle", "application/x-ndjson", False),
        ("/v1/session/s/events", "application/x-ndjson", False),
    ],
)
async def test_at_shutdown_only_a_feed_ends_as_if_complete(path, kind, may_end):
    async def stuck():
        yield b"a part"
        await asyncio.Future()

    with listen("127.0.0.1", 0) as listener:
        async with (
            HttpServer(StreamingResponse(stuck(), media_type=kind), listener).running() as server,
            httpx.AsyncClient(base_url=local_url(listener)) as http,
            http.stream("GET", path) as response,
        ):
            await server.finish(0)
            with nullcontext() if may_end else pytest.raises(httpx.RemoteProtocolError):
                assert await response.aread() == b"a part"


def test_connections_that_wait_together_are_accepted_together():
    """One for each pass of a busy event loop would leave the last of a burst waiting for seconds."""
    passes, served = [], []

    def count_passes():
        passes.append(asyncio.get_running_loop().call_soon(count_passes))

    async def app(scope, receive, send):
        served.append((len(passes), scope["client"][0]))
        await Response()(scope, receive, send)

    async def burst():
        with listen("127.0.0.1", 0) as listener, ExitStack() as stack:
            async with HttpServer(app, listener).running() as server, asyncio.timeout(60):
                for _ in range(100):
                    client = stack.enter_context(socket.create_connection(listener.getsockname()))
                    client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
                count_passes()
                while len(served) < 100:
                    await asyncio.sleep(0.01)
                passes[-1].cancel()
                ends = [each.transport.get_extra_info("socket") for each in server._uvicorn.server_state.connections]
                assert all(end.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY) for end in ends)

    with asyncio.Runner(loop_factory=fast_loop) as runner:
        runner.run(burst())
    assert served[-1][0] - served[0][0] < 20
    assert {peer for _, peer in served} == {"127.0.0.1"}


POST = b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 900000\r\n\r\n"


# The largest is enough for uvicorn to pause reading.
@pytest.mark.parametrize("sent", [b"", b"\r\n", POST[:20], POST + b"half", POST + bytes(66_000)], ids=len)
async def test_a_client_that_falls_silent_within_a_request_is_let_go(sent, monkeypatch):
    monkeypatch.setattr("bdk_server.web.running.KEEP_ALIVE_SECONDS", 0.02)
    with listen("127.0.0.1", 0) as listener:
        async with HttpServer(slow_app, listener).running(), asyncio.timeout(30):
            reader, writer = await asyncio.open_connection(*listener.getsockname())
            writer.write(sent)
            assert await reader.read() == b""
            writer.close()


async def test_a_client_that_waits_for_its_answer_or_holds_a_websocket_is_kept(monkeypatch):
    monkeypatch.setattr("bdk_server.web.running.KEEP_ALIVE_SECONDS", 0.2)
    with listen("127.0.0.1", 0) as listener, socket.create_connection(listener.getsockname()) as plain:
        plain.sendall(b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\n\r\nwhole")
        with socket.create_connection(listener.getsockname()) as upgraded:
            upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13"
            upgraded.sendall(
                f"GET / HTTP/1.1\r\nHost: a\r\n{upgrade}\r\nSec-WebSocket-Key: {'A' * 22}==\r\n\r\n".encode()
            )
            async with HttpServer(slow_app, listener).running():
                assert (await asyncio.to_thread(plain.recv, 12)) == b"HTTP/1.1 200"
                assert (await asyncio.to_thread(upgraded.recv, 12)) == b"HTTP/1.1 101"


async def test_a_client_that_waits_to_be_asked_for_its_body_is_kept(monkeypatch):
    async def late_app(scope, receive, send):
        await asyncio.sleep(0.3)
        await slow_app(scope, receive, send)

    monkeypatch.setattr("bdk_server.web.running.KEEP_ALIVE_SECONDS", 0.1)
    with listen("127.0.0.1", 0) as listener, socket.create_connection(listener.getsockname()) as client:
        client.sendall(b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\nExpect: 100-continue\r\n\r\n")
        async with HttpServer(late_app, listener).running():
            assert (await asyncio.to_thread(client.recv, 12)) == b"HTTP/1.1 100"


@pytest.mark.parametrize("connection", ["close", "keep-alive"])
async def test_a_client_that_never_reads_the_end_of_a_short_answer_is_let_go(connection, monkeypatch):
    """It is more than the kernel holds, and too little for the transport to pause."""
    monkeypatch.setattr("bdk_server.web.running.STALL_SECONDS", 0.02)
    with listen("127.0.0.1", 0) as listener, socket.socket() as deaf:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        deaf.connect(listener.getsockname())
        deaf.sendall(f"GET / HTTP/1.1\r\nHost: a\r\nConnection: {connection}\r\n\r\n".encode())
        async with HttpServer(Response(bytes(60_000)), listener).running() as server, asyncio.timeout(20):
            state = server._uvicorn.server_state
            while state.connections or not state.total_requests:
                await asyncio.sleep(0.01)


async def slow_app(scope, receive, send):
    await (Request(scope, receive).body() if scope["type"] == "http" else receive())
    await asyncio.sleep(0.3)
    await (Response()(scope, receive, send) if scope["type"] == "http" else send({"type": "websocket.accept"}))


def paths(*segments):
    return st.lists(st.sampled_from(segments), min_size=1, max_size=3).map(lambda parts: "/" + "/".join(parts))


@given(st.lists(paths("a", "b", "{}", "{:path}"), max_size=6), paths("a", "b", "c", ""))
def test_the_index_finds_what_trying_every_route_would(templates, path):
    routers = []
    for number, template in enumerate(templates):
        pieces = template.split("{")
        router = APIRouter()
        router.add_route(pieces[0] + "".join(f"{{p{n}{piece}" for n, piece in enumerate(pieces[1:])), print)
        routers.append((RouterSpec(str(number), ""), router))
    expected = next((router for _, router in routers if router.routes[0].path_regex.match(path)), None)
    found = Routes(routers).find(path, "GET", set())
    assert (found and found.app.app) is expected


@pytest.mark.parametrize(
    "text",
    [
        "the key s3cret-value was refused",
        "Authorization: Bearer s3cret-of-somebody-else",
        "postgresql://bot:s3cret@db.example/x",
        "GET /hook?a=1&access_token=s3cret&b=2",
    ],
)
def test_secrets_are_redacted(text):
    redactor = Redactor()
    redactor.learn_named({"BOT_TOKEN_2": "s3cret-value", "TOKEN_FILE": "refused", "A_API_KEY": "bearer", "KEY": ""})
    assert "s3cret" not in str(redactor.value({"nested": [text], "password": "s3cret"}))
    assert redactor.text("The bearer token was refused.") == "The bearer token was refused."


def test_a_ring_is_bounded_and_holds_only_its_own_agents_entries():
    handler = LogHandler()
    handler.rings += [first := LogRing("first"), second := LogRing("second")]
    with first.current():
        for _ in range(RING_ENTRIES):
            handler.handle(logging.makeLogRecord({"msg": "own"}))
    handler.handle(logging.makeLogRecord({"msg": "x" * 100_000}))
    assert [entry["seq"] for entry in first.page(0).entries] == list(range(2, RING_ENTRIES + 2))
    (shared,) = second.page(0).entries
    assert len(shared["message"]) < MAX_FIELD_CHARS + 10
    assert second.page(1).entries == []
    assert second.page(99).entries == [shared], "a cursor from an earlier run starts over"
