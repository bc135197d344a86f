"""Whatever comes in, there is a result or a clear error."""

import asyncio
import json
import signal
import socket
import subprocess
import tempfile

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdk.errors import TooLargeError
from bdk.interpreter import launch_for
from bdk_mcp import jsonc, lines
from bdk_mcp.relay import Relay

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["name", "_meta", "requestId"]), inner),
    max_leaves=4,
)


async def lines_of(content):
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(content)
        file.seek(0)
        return [line async for line in lines.read_lines(file.fileno())]


@given(st.lists(st.sampled_from([b"\n", b"\r\n", b" ", b"a", b"\xff", b"x" * 70_000]), max_size=8).map(b"".join))
def test_lines_come_whole(content):
    expected = [line.strip() for line in content.split(b"\n") if line.strip()]
    assert asyncio.run(lines_of(b"\xef\xbb\xbf" + content)) == expected


async def test_a_line_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(lines, "MAX_MESSAGE_BYTES", 10)
    with pytest.raises(TooLargeError):
        await lines_of(b"short\n" + b"x" * 11 + b"\n")


@pytest.fixture
def idle_url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


def test_ctrl_c_ends_a_proxy_that_waits_for_a_line(idle_url):
    launch = launch_for(None, "mcp", "--url", idle_url)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(launch.argv, env=launch.env, bufsize=0, **pipes) as proxy:
        proxy.stdin.write(b"nonsense\n")
        proxy.stdout.readline()
        proxy.send_signal(signal.SIGINT)
        assert proxy.wait(60) == 130
        assert b"Fatal" not in proxy.stderr.read()


PIECES = ['"s"', '"n"', '"//"', "//", "/*", "*/", "1", "\ufeff", '"s":{', '"n":1', *'{}[]:,"\\\n\r ']


@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join), st.sampled_from(["%s", "{%s}", '{"s":{%s}}']))
def test_settings_are_refused_or_edited_rightly(middle, frame):
    text = frame % middle
    try:
        before = jsonc.loads(text)
    except ValueError:
        return
    if isinstance(before, dict) and isinstance(section := before.get("s", {}), dict):
        assert jsonc.loads(jsonc.with_member(text, "s", "n", 2)) == before | {"s": section | {"n": 2}}


@given(st.sampled_from(["initialize", "tools/call", "notifications/cancelled", "é\n"]), JSON, st.binary() | JSON)
def test_the_proxy_answers_each_request_once_whatever_the_server_says(method, params, answer):
    class Server:
        async def relay(self, path, line, headers):
            request = httpx.Request("POST", "http://agent", headers=headers)
            body = (
                json.dumps({"jsonrpc": "2.0", "result": answer}).encode() if not isinstance(answer, bytes) else answer
            )
            return httpx.Response(200, content=body, request=request)

    async def one_line():
        yield json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()

    written = []
    asyncio.run(Relay(Server(), written.append).run(one_line()))
    is_cancel = method == "notifications/cancelled" and isinstance(params, dict | None)
    assert [json.loads(line)["jsonrpc"] for line in written] == ([] if is_cancel else ["2.0"])
