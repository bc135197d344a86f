"""Whatever a parser is given, it gives a sound value or its own kind of error."""

import asyncio
import copy
import json
import math
import socket
import time
from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bdk.channels.web import Request
from bdk.errors import InvalidError
from bdk.models import ModelError
from bdk.times import read_duration, read_instant
from bdk_bitbucket import BitbucketChannel
from bdk_evals.tables import read_table
from bdk_gitlab import GitLabChannel
from bdk_hosting.running.egress import Egress
from bdk_hosting.running.policy import Policy
from bdk_models.chat import ChatReader
from bdk_models.messages import MessagesReader
from bdk_models.responses import ResponsesReader
from bdk_models.sse import EventParser
from bdk_runtime.loading import frontmatter
from bdk_runtime.loading.files import SourceError
from bdk_runtime.timers.times import Cron, read_zone
from bdk_scm.diffs import diff_pages, split_diff
from tests.bitbucket.cloud import CloudStandIn
from tests.bitbucket.datacenter import DataCenterStandIn
from tests.gitlab.standin import GitLabStandIn
from tests.models.provider import Heard, chunk

ODD_VALUES = st.sampled_from([None, True, 0, -1, 1.5, 10**30, "", "x", [], [None], [[]], [{}], {}, {"x": 1}])


def made_of(*words, size=12):
    """Text that is nearly right gets further into a parser than noise does."""
    return st.lists(st.sampled_from(words) | st.sampled_from(words) | st.text(max_size=2), max_size=size).map("".join)


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@st.composite
def damaged(draw, document):
    document = copy.deepcopy(document)
    for holder, key in draw(st.lists(st.sampled_from(list(places(document))), min_size=1, max_size=2)):
        holder[key] = draw(ODD_VALUES)
    return document


CALL = {"index": 0, "id": "c", "function": {"name": "f", "arguments": "{}"}}
STREAMS = {
    ChatReader: [
        chunk(content="Hi", reasoning_details=[{"type": "reasoning.text", "text": "Hm", "index": 0}]),
        chunk("tool_calls", tool_calls=[CALL]),
        {"usage": {"prompt_tokens": 2, "completion_tokens": 1}},
    ],
    MessagesReader: [
        {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": "c", "name": "f"}},
        {"type": "content_block_delta", "index": 0, "delta": {"partial_json": "{}"}},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 1}},
    ],
    ResponsesReader: [
        {"type": "response.output_text.delta", "delta": "Hi"},
        {
            "type": "response.output_item.done",
            "item": {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
        },
        {"type": "response.completed", "response": {"usage": {"input_tokens": 2, "output_tokens": 1}}},
    ],
}


@pytest.mark.parametrize("kind", STREAMS)
@given(data=st.data())
def test_a_damaged_model_stream_is_a_reply_or_a_model_error(kind, data):
    reader = kind(Heard())
    with suppress(ModelError):
        reader.feed(json.dumps(each).encode() for each in data.draw(damaged(STREAMS[kind])))
        message = reader.finish().message
        assert message.text in ("Hi", "x", "")
        assert all(isinstance(each.call_id, str) and isinstance(each.tool_name, str) for each in message.calls)


@given(made_of("data:", "data: x", "\n", "\r", "\r\n", "\n\n", ":", "error:", "\ufeff"), st.integers(1, 5))
def test_events_do_not_depend_on_how_any_bytes_are_split(text, size):
    content, whole, split = text.encode(), EventParser(), EventParser()
    found = [each for start in range(0, len(content), size) for each in split.feed(content[start : start + size])]
    assert found + split.close() == whole.feed(content) + whole.close()


@pytest.mark.parametrize("value", ["!!int", "!!bool maybe", "!!timestamp soon", "2027-13-45"])
def test_front_matter_whose_value_does_not_fit_its_type_is_refused(value):
    with pytest.raises(SourceError, match="not valid YAML"):
        frontmatter.parse(f"---\nname: {value}\n---\n")


@pytest.fixture(scope="module", params=[GitLabStandIn, CloudStandIn, DataCenterStandIn])
def webhooks(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("forge")) as forge:
        pull = forge.open()
        hooks = [
            forge.pull_hook(pull, "opened", "wanda"),
            forge.pull_hook(pull, "updated", "wanda"),
            forge.comment_hook(pull, forge.note(pull, "wanda", "Why?")),
            forge.push_hook("main", "a" * 40, "b" * 40, "wanda"),
        ]
    channel = GitLabChannel() if request.param is GitLabStandIn else BitbucketChannel()
    channel.on_push(channel.on_other()(lambda event: None))
    return channel, hooks


@given(data=st.data())
def test_no_damage_to_a_webhooks_payload_is_an_error(webhooks, data):
    channel, hooks = webhooks
    hook = hooks[data.draw(st.integers(0, len(hooks) - 1))]
    body = json.dumps(data.draw(damaged(json.loads(hook.body)))).encode()
    request = Request(headers={name.lower(): value for name, value in hook.headers.items()}, body=body)
    assert all(isinstance(each.conversation, str) for each in channel.parse(request))


CRON_FIELD = st.just("*") | made_of(*"0157*/-,#L", "29", "31", "W", "FRI", "feb", "²", size=3)


@given(st.lists(CRON_FIELD, min_size=5, max_size=5).map(" ".join), st.sampled_from(["UTC", "Australia/Lord_Howe"]))
def test_any_cron_expression_fires_or_is_refused(expression, zone):
    with suppress(InvalidError):
        assert Cron(expression, zone).after(now := time.time()) > now


@given(made_of(*"019.-e smhdw", "9" * 13, "inf", "٣", size=6))
def test_any_duration_is_finite_or_refused(text):
    with suppress(InvalidError):
        assert 0 <= read_duration(text) < math.inf


@given(made_of("0001-01-01", "9999-12-31", "2030-05-17", "T", "23:59", "+14:00", "Z", "Europe", "/", "..", size=4))
def test_any_moment_or_zone_is_read_or_refused(text):
    with suppress(InvalidError):
        assert read_instant(text, "at", read_zone("Pacific/Kiritimati")).tzinfo
    with suppress(InvalidError):
        assert read_zone(text)


@given(
    made_of(
        *("\ndiff --git ", "a/x b/x", '"', '"b/\\303\\251"', "\\", "\n+++ ", "\nrename to ", "\nrename from "),
        *("\n@@ -1 +1 @@", "\n+new", "\n-old", "/dev/null", "\nBinary files", "\\u20ac"),
    )
)
@example('a/x b/x\n+++ "b/cut off\\3\\"')
def test_any_diff_is_split_into_its_files(text):
    diff = f"diff --git {text}"
    files = split_diff(diff)
    assert len(files) == f"\n{diff}".count("\ndiff --git ")
    assert {path for page in diff_pages(files) for path in page.paths} == {file.path for file in files}


@given(
    st.sampled_from([".csv", ".json", ".jsonl", ".yaml"]),
    made_of(*',;"\n\r[]{}:', "a", "1", "- ", "a: ", '{"a": 1}', "sep=", "&a ", "*a", "!!int ", "!!binary ", "? ", "<<"),
)
@example(".yaml", "- a: !!int [1]")
@example(".csv", "a" * 200_000)
def test_any_table_has_rows_or_is_refused_by_name(tmp_path, suffix, text):
    file = tmp_path / f"table{suffix}"
    file.write_bytes(text.encode())
    try:
        outcome = read_table(file)
    except InvalidError as error:
        outcome = error.message.startswith(file.name)
    assert outcome


@given(
    st.sampled_from(["CONNECT ", "GET http://", "GET ", ""]),
    made_of("a.invalid", ":", "443", "99999", "@", "[", "]", "/", "//", ".", "%", "\\", "\r\n", " ", size=5),
)
def test_the_egress_proxy_refuses_any_request_when_nothing_is_listed(start, target):
    async def ask():
        listener, egress = socket.create_server(("127.0.0.1", 0)), Egress(Policy(), lambda _: None)
        await egress.serve(listener, [])
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        try:
            writer.write(f"{start}{target} HTTP/1.1\r\n\r\n".encode())
            return await reader.readline()
        finally:
            writer.close()
            egress.close()

    assert asyncio.run(ask()).startswith((b"HTTP/1.1 400", b"HTTP/1.1 403"))
