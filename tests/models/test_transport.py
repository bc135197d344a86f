import asyncio
import base64
import os
import ssl
import sys
import time
from email.utils import formatdate
from itertools import chain, cycle

import pytest
import trustme

from bdk.errors import InvalidError
from bdk.models import ContextOverflowError, ModelError
from bdk_models import transport
from bdk_models.proxies import proxy_for
from tests.models.provider import (
    DONE,
    END,
    HANG_UP,
    KEY,
    STREAM_HEAD,
    Heard,
    Provider,
    answer,
    ask,
    chunk,
    event,
    http,
    piece,
    stream,
)


async def failure_of(model):
    with pytest.raises(ModelError) as failure:
        await ask(model)
    return failure.value


def error(message, **fields):
    return {"error": {"message": message, **fields}}


@pytest.mark.parametrize(
    ("reply", "retryable", "retry_after"),
    [
        *[(http(status), True, None) for status in (408, 409, 429, 500, 503, 529)],
        *[(http(status), False, None) for status in (400, 401, 403, 404, 422)],
        (http(429, error("No credit", code="insufficient_quota")), False, None),
        (http(500, x_should_retry="false"), False, None),
        (http(400, x_should_retry="true"), True, None),
        (http(429, retry_after=7), True, 7),
        (http(429, retry_after=7, retry_after_ms=1500), True, 1.5),
        (http(429, retry_after="Wed, 21 Oct 2015 07:28:00 GMT"), True, 0),
        *[(http(429, retry_after=value), True, None) for value in ("soon", "-1", "nan", "inf")],
    ],
)
async def test_what_is_worth_retrying(provider, chat, reply, retryable, retry_after):
    provider.replies = [reply]
    failure = await failure_of(chat)
    assert (failure.retryable, failure.retry_after, len(provider.requests)) == (retryable, retry_after, 1)


async def test_retry_after_as_a_date(provider, chat):
    provider.replies = [http(503, retry_after=formatdate(time.time() + 3600, usegmt=True))]
    assert 3000 < (await failure_of(chat)).retry_after <= 3600


@pytest.mark.parametrize(
    "body",
    [
        error("Too long", code="context_length_exceeded"),
        error("request (9000 tokens) is too big", type="exceed_context_size_error"),
        error("prompt is too long: 210000 tokens > 200000 maximum", type="invalid_request_error"),
        {"object": "error", "message": "This model's maximum context length is 4096 tokens."},
        [error("The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).")],
        {"code": "invalid argument", "error": "This model's maximum prompt length is 131072"},
    ],
)
async def test_overflow_is_recognised(provider, chat, body):
    provider.replies = [http(400, body)]
    assert isinstance(await failure_of(chat), ContextOverflowError)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (http(401, error(f"Incorrect key {KEY}")), "OPENAI_API_KEY was refused. HTTP 401: Incorrect key [key]"),
        (http(404, {"detail": "Not Found"}), "OPENAI_BASE_URL"),
        (http(400, error("Provider returned error", metadata={"raw": "the real cause"})), "the real cause"),
        (http(502, "<html>\n" + "x" * 1_000_000), "HTTP 502: <html> xxx"),
        (http(200, "<html>Sign in</html>", content_type="text/html"), "did not answer with a stream"),
        (http(200, error("No such model"), content_type="application/json"), "No such model"),
        (stream(error(f"Echo {KEY}")), "Echo [key]"),
        ([b"SSH-2.0-OpenSSH\r\n\r\n", HANG_UP], "did not answer in HTTP"),
    ],
)
async def test_an_error_is_one_line_that_names_the_cause(provider, chat, reply, expected):
    provider.replies = [reply]
    failure = await failure_of(chat)
    assert str(failure).startswith("openai/scripted: ")
    assert expected in str(failure)
    assert len(str(failure)) <= 600
    assert "\n" not in str(failure)
    assert KEY not in repr(failure)


async def test_nobody_listens(provider, chat):
    await provider.stop()
    failure = await failure_of(chat)
    assert f"Cannot connect to {provider.url.removeprefix('http://')}" in str(failure)
    assert failure.retryable


async def test_a_redirect_is_not_followed(provider, claude):
    other = await Provider().start()
    provider.replies = [http(307, location=f"{other.url}/v1/messages")]
    failure = await failure_of(claude)
    await other.stop()
    assert f"redirects to {other.url}" in str(failure)
    assert other.connections == 0


async def test_text_is_passed_on_while_the_stream_is_open(provider, chat):
    heard, arrived = Heard(), asyncio.Event()
    heard.text = lambda _: arrived.set()
    provider.replies = [[*stream(chunk(content="A"), then=arrived.wait), *answer("B")[1:]]]
    assert (await ask(chat, heard=heard)).message.text == "AB"


@pytest.mark.parametrize(
    "reply",
    [
        [3600],
        stream(chunk(content="Half"), then=3600),
        chain([STREAM_HEAD], cycle([piece(b": ping\n\n" + event(chunk(content=""))), 0.01])),
        chain([STREAM_HEAD], cycle([piece(b"d"), 0.01])),
    ],
    ids=["no answer", "stalls", "only heartbeats", "an endless line"],
)
async def test_a_silent_model_times_out(provider, connect, reply):
    provider.replies = [reply]
    failure = await failure_of(connect(BDK_MODEL_IDLE_TIMEOUT="0.1"))
    assert "wrote nothing for 0.1 s (BDK_MODEL_IDLE_TIMEOUT)" in str(failure)
    assert failure.retryable


async def test_a_dripping_model_outlasts_the_idle_limit_but_not_the_total(provider, connect):
    provider.replies = [chain([STREAM_HEAD], cycle([piece(event(chunk(content="."))), 0.01]))]
    failure = await failure_of(connect(BDK_MODEL_IDLE_TIMEOUT="1.5", BDK_MODEL_TIMEOUT="1.6"))
    assert "took over 1.6 s (BDK_MODEL_TIMEOUT)" in str(failure)
    assert not failure.retryable


@pytest.mark.parametrize("last", [[DONE], []])
async def test_a_finished_reply_does_not_wait_for_the_server_to_close(provider, chat, last, monkeypatch):
    monkeypatch.setattr(transport, "USAGE_SECONDS", 0.05)
    provider.replies = [stream(chunk("stop", content="ok"), *last, then=3600)]
    assert (await ask(chat)).message.text == "ok"


@pytest.mark.parametrize("data", [b"x" * 65536, event(chunk(content="x" * 65536))], ids=["one line", "many"])
async def test_an_endless_reply_is_refused(provider, chat, data, monkeypatch):
    monkeypatch.setattr(transport, "MAX_STREAM_BYTES", 2**20)
    provider.replies = [[STREAM_HEAD, *[piece(data)] * 100, 3600]]
    assert "over the limit of 1 MiB" in str(await failure_of(chat))


async def test_a_connection_is_kept_and_a_stale_one_replaced(provider, chat):
    provider.replies = [answer("A"), answer("B"), [HANG_UP], answer("C"), [HANG_UP], [HANG_UP]]
    assert [(await ask(chat)).message.text for _ in "ABC"] == ["A", "B", "C"]
    assert provider.connections == 2
    assert (await failure_of(chat)).retryable


async def test_cancelling_drops_the_connection(provider, chat):
    heard, arrived = Heard(), asyncio.Event()
    heard.text = lambda _: arrived.set()
    provider.replies = [stream(chunk(content="Old"), then=3600), answer("New")]
    step = asyncio.create_task(ask(chat, heard=heard))
    await arrived.wait()
    step.cancel()
    with pytest.raises(asyncio.CancelledError):
        await step
    assert (await ask(chat)).message.text == "New"


async def test_hundreds_of_streams_run_at_once(provider, chat):
    # Both ends are in this process, which may have only 1,024 files open.
    count = 400
    everyone = asyncio.Barrier(count)
    rest = piece(event(chunk("stop"))) + piece(DONE) + END
    provider.replies = [[*stream(chunk(content=str(n)), then=everyone.wait), rest] for n in range(count)]
    replies = await asyncio.gather(*(ask(chat) for _ in range(count)))
    assert sorted(int(reply.message.text) for reply in replies) == list(range(count))


async def test_a_proxy_carries_the_request(provider, connect, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", provider.url.replace("//", "//me:hunter2@"))
    provider.replies = [answer()]
    await ask(connect(OPENAI_BASE_URL="http://model.invalid/v1"))
    request = provider.requests[0]
    assert request["target"] == "http://model.invalid/v1/chat/completions"
    assert request["headers"]["proxy-authorization"] == f"Basic {base64.b64encode(b'me:hunter2').decode()}"


async def test_a_tunnel_shows_the_proxy_no_key(provider, connect, monkeypatch):
    monkeypatch.setenv("https_proxy", provider.url.replace("//", "//me:hunter2@"))
    provider.replies = [http(407)]
    failure = await failure_of(connect(OPENAI_BASE_URL="https://model.invalid/v1"))
    assert str(failure).endswith("The proxy refused to connect to model.invalid: HTTP 407.")
    assert provider.requests[0]["target"] == "model.invalid:443"
    assert KEY not in str(provider.requests)


def test_which_proxy_is_used(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", ".corp.invalid")
    assert proxy_for("https://model.invalid") == "http://proxy.invalid:3128"
    for direct in ("https://llm.corp.invalid:8443", "http://localhost:11434", "http://127.0.0.1", "http://[::1]:1"):
        assert proxy_for(direct) is None
    monkeypatch.setenv("HTTPS_PROXY", "socks5://me:hunter2@proxy.invalid")
    with pytest.raises(InvalidError, match=r"^HTTPS_PROXY must be an http or https URL; SOCKS [\w ]+\.$"):
        proxy_for("https://model.invalid")


ASK = """
import asyncio
from bdk_models.model import open_model
from tests.models.provider import ask

async def main():
    model = open_model("openai/scripted")
    try:
        print((await ask(model)).message.text)
    except Exception as error:
        print(error)
    await model.aclose()

asyncio.run(main())
"""


@pytest.mark.parametrize(
    ("trusted", "host", "expected"),
    [(True, "127.0.0.1", "secure"), (False, "127.0.0.1", "not trusted"), (True, "other.invalid", "mismatch")],
)
async def test_certificates_are_verified(tmp_path, request, trusted, host, expected):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(host).configure_cert(tls)
    (authority if trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    server = await Provider().start(tls)
    server.replies = [answer("secure")]
    environ = {**os.environ, "SSL_CERT_FILE": str(tmp_path / "ca.pem"), "OPENAI_BASE_URL": server.url}
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", ASK, env=environ, cwd=request.config.rootpath, stdout=asyncio.subprocess.PIPE
    )
    output, _ = await process.communicate()
    await server.stop()
    assert expected in output.decode()
    assert len(server.requests) == (expected == "secure")


async def test_a_gateway_that_refuses_the_size_of_a_request_asks_for_compaction(provider, chat):
    provider.replies = [http(413, "<html>413 Request Entity Too Large</html>")]
    with pytest.raises(ContextOverflowError):
        await ask(chat)
