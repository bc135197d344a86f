import asyncio
import random
import socket
from contextlib import suppress
from datetime import UTC, datetime
from itertools import repeat

import httpx
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bdk import errors
from bdk.events import Event, encode_lines
from bdk.sessions import Send
from bdk.testing import Gate, Reply, ScriptedModel, serve, write_project
from bdk.trajectory import Trajectory
from bdk_client import Client, url_target
from tests.client.relay import relay
from tests.sessions.agent import served_agent

TOKEN = "a-token-for-these-tests"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with served_agent(tmp_path_factory.mktemp("client"), "--bearer-token", TOKEN) as agent:
        yield agent.url


@pytest.fixture
async def client(url):
    async with Client(url, bearer_token=TOKEN) as client:
        yield client


@pytest.fixture
def closed_url():
    with socket.socket() as held:  # Bound, so that nothing else can listen there.
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


async def settle(client, session_id):
    return [event async for event in client.stream(session_id, until_idle=True)]


async def test_every_method_reaches_its_route(client):
    session_id = (await client.send(Send(message="Refund order 7", title="every method"))).session_id
    await settle(client, session_id)
    (approval,) = (await client.session(session_id)).approvals
    await client.answer(session_id, approval.call_id, approved=True)
    assert await settle(client, session_id) == await client.events(session_id)
    assert await client.stop(session_id) is False
    assert [each.session_id for each in (await client.sessions(search="every method")).sessions] == [session_id]

    outcome = await client.call_tool("publish", {}, session_id=session_id)
    assert [artifact.id for artifact in await client.artifacts(session_id=session_id)] == [outcome.result]
    assert await client.artifact_content(outcome.result) == ("text/html", b"<script>1</script>")
    assert (await client.call_tool("get_weather", {"city": "Atlantis"})).is_error
    assert "Asked about Atlantis" in [entry["message"] for entry in (await client.logs()).entries]
    assert (await client.info()).tools == await client.tools()
    assert (await client.skill("forecasts")).description == "How to forecast."
    assert (await client.request("GET", "/v1/tools/book"))["effect"] == "write"
    assert (await client.request("GET", "/v1/sessions?search=no+such+title"))["sessions"] == []
    assert await client.prune(datetime(2001, 1, 1, tzinfo=UTC)) == 0
    await client.delete(session_id)
    with pytest.raises(errors.NotFoundError) as raised:
        await settle(client, session_id)
    assert raised.value.code == "unknown_session"


@pytest.mark.parametrize("seed", range(3))
async def test_a_stream_cut_at_random_bytes_has_no_gap_and_no_repeat(client, url, seed):
    cuts = random.Random(seed).sample(range(600, 2500), 6)
    session_id = (await client.send(Send(message="Count 100"))).session_id
    async with relay(url, cuts) as flaky_url, Client(flaky_url, bearer_token=TOKEN) as flaky:
        events = await settle(flaky, session_id)
    assert events == await client.events(session_id)
    assert events[-2].data["text"].endswith("n99\u2028é")


async def test_a_download_of_the_log_goes_on_where_it_was_cut(client, url):
    session_id = (await client.send(Send(message="Count 100"))).session_id
    events = await settle(client, session_id)
    async with relay(url, [700, 900, 1100]) as flaky_url, Client(flaky_url, bearer_token=TOKEN) as flaky:
        assert await flaky.events(session_id) == events
    assert (await client.cost(session_id)).usage == Trajectory.of(events).usage


async def test_a_stream_outlives_a_killed_server(tmp_path):
    project = write_project(tmp_path, {"bot/instructions.md": "Answer."})
    with (
        ScriptedModel([Reply("Half an ", gate=Gate()), "A whole answer"]).serve() as model,
        serve(project, env=model.env) as first,
    ):
        async with Client(first.url, patience=100) as client:
            stream = client.stream((await client.send(Send(message="Hello"))).session_id, until_idle=True)
            events = [await anext(stream)]
            while events[-1].type != "message.appended":
                events.append(await anext(stream))
            first.process.kill()
            first.process.wait()
            resumed = asyncio.ensure_future(anext(stream))
            await asyncio.wait([resumed], timeout=0.1)
            with serve(project, "--port", str(httpx.URL(first.url).port), env=model.env):
                events += [await resumed, *[event async for event in stream]]
    indexes = [event.index for event in events]
    assert indexes == sorted(set(indexes))
    assert Trajectory.of(events).final_text == "A whole answer"


async def test_a_send_whose_answer_is_lost_is_stored_once(client, url):
    async with relay(url, [0, 20]) as flaky_url, Client(flaky_url, bearer_token=TOKEN) as flaky:
        receipt = await flaky.send(Send(message="Hello", title="lost answer"))
    assert [each.session_id for each in (await client.sessions(search="lost answer")).sessions] == [receipt.session_id]


async def test_a_tool_call_whose_answer_is_lost_is_not_repeated(url):
    async with relay(url, [0]) as flaky_url, Client(flaky_url, bearer_token=TOKEN) as flaky:
        with pytest.raises(errors.BdkError) as raised:
            await flaky.call_tool("book", {"city": "Oslo"})
    assert raised.value.kind == "unknown_outcome"


async def test_patience_runs_out(url):
    async with relay(url, repeat(0)) as flaky_url, Client(flaky_url, patience=0.1) as flaky:
        with pytest.raises(errors.UnavailableError, match="broke"):
            await flaky.info()


async def test_a_stream_that_a_closing_server_ends_is_resumed():
    log = [Event(type=kind, index=n, session_id="s", at="", data={}) for n, kind in enumerate(["a", "session.waiting"])]

    def server(request):
        if not request.url.path.endswith("/stream"):
            return httpx.Response(200, json={"sessionId": "s", "principal": "p", "status": "waiting"})
        return httpx.Response(200, content=b"  " + encode_lines([log[int(request.url.params["startIndex"])]]) + b" ")

    async with Client("http://agent.test", transport=httpx.MockTransport(server)) as client:
        assert await settle(client, "s") == log


@pytest.mark.parametrize(
    ("response", "kind", "text"),
    [
        (httpx.Response(429, json={"ok": False, "error": "overloaded"}), errors.OverloadedError, "overloaded"),
        (httpx.Response(502, text="<h1>Bad gateway</h1>"), errors.UnavailableError, "502 Bad Gateway"),
        (httpx.Response(308, headers={"location": "https://agent.test/"}), errors.BdkError, "Use https://agent.test/"),
        (httpx.Response(200, text="<html>"), errors.BdkError, "did not answer as a bdk agent"),
    ],
)
async def test_other_answers_are_explained_without_credentials(response, kind, text):
    transport = httpx.MockTransport(lambda _: response)
    async with Client("http://me:secret@agent.test", patience=0, transport=transport) as client:
        with pytest.raises(kind, match=text) as raised:
            await client.info()
    assert "secret" not in str(raised.value)


async def test_an_id_cannot_name_another_route(client):
    with pytest.raises(errors.InvalidError):
        await client.delete("x/../../tools")
    with pytest.raises(errors.NotFoundError, match=r"a\?b#c"):
        await client.session("a?b#c")


@pytest.mark.parametrize("bad", ["", "localhost:3000", "ftp://agent.test", "http://agent.test:99999", "http://a?b=c"])
def test_a_bad_url_is_refused(bad):
    with pytest.raises(errors.InvalidError):
        Client(bad)


async def test_loopback_bypasses_a_proxy(url, closed_url, monkeypatch):
    for name, value in {"http_proxy": closed_url, "HTTP_PROXY": closed_url, "no_proxy": "", "NO_PROXY": ""}.items():
        monkeypatch.setenv(name, value)
    async with Client(url, bearer_token=TOKEN) as client:
        assert (await client.info()).name == "weather"


async def name_through(values):
    async with url_target.open_target(values) as target:
        return (await target.info()).name


async def test_the_default_server_s_only_agent_is_found(url, monkeypatch):
    monkeypatch.setattr(url_target, "DEFAULT_URL", url.removesuffix("/weather"))
    monkeypatch.setenv("BDK_BEARER_TOKEN", TOKEN)
    assert await name_through({}) == "weather"
    with pytest.raises(errors.UsageError, match="has: weather"):
        await name_through({"slug": "other"})


async def test_the_url_target_names_the_remedy(url, closed_url, monkeypatch):
    monkeypatch.delenv("BDK_BEARER_TOKEN", raising=False)
    with pytest.raises(errors.NotFoundError, match=f"Use --url {url}"):
        await name_through({"url": url.removesuffix("/weather"), "bearer-token": TOKEN})
    with pytest.raises(errors.UnauthenticatedError, match="--bearer-token"):
        await name_through({"url": url})
    with pytest.raises(errors.UnavailableError, match="bdk dev"):
        await name_through({"url": closed_url})


def answering(status, chunks):
    async def body():
        for chunk in chunks:
            yield chunk

    transport = httpx.MockTransport(lambda _: httpx.Response(status, content=body()))
    return Client("http://agent.test", patience=0, transport=transport)


@given(st.lists(st.text(max_size=5), max_size=4), st.integers(1, 200))
async def test_events_do_not_depend_on_how_the_bytes_are_split(texts, size):
    log = [Event(type="a", index=n, session_id="s", at="", data={"text": text}) for n, text in enumerate(texts)]
    sent = b"".join(b" " + encode_lines([event]) for event in log) + b" "
    async with answering(200, [sent[at : at + size] for at in range(0, len(sent), size)]) as client:
        assert await client.events("s") == log


PIECES = st.sampled_from([b'{"error":', b'{"data":{"a":', b'"x"', b"null", b"[", b"]", b"}", b"\n", b"\xff"])


@given(st.sampled_from([200, 204, 302, 404, 418, 503]), st.lists(PIECES, max_size=6))
@example(200, [b'{"data":{"a":' + b"[" * 100_000 + b"\n"])
@example(404, [b'{"data":{"a":' + b"[" * 100_000])
async def test_any_answer_gives_a_result_or_a_clear_error(status, chunks):
    async with answering(status, chunks) as client:
        for method in (client.session, client.stop, client.cost):
            with pytest.raises(errors.BdkError):
                await method("s")
        with suppress(errors.BdkError):
            assert await client.events("s") == []


@given(st.lists(st.sampled_from([*"[]:/@.%#1a é", "::1", "xn--", "\0", "\ud800"]), max_size=6).map("".join))
def test_any_url_is_taken_or_refused(rest):
    with suppress(errors.InvalidError):
        assert Client(f"http://{rest}", transport=httpx.MockTransport(None)).url.startswith("http://")
