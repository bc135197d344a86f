import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bdk.errors import InvalidError
from bdk.models import AssistantMessage, ContextOverflowError, ModelError, ToolCall, ToolResult, UserMessage
from bdk.sessions import Image
from bdk.usage import Usage
from bdk_models import chat as chat_format
from bdk_models.sse import EventParser
from tests.models.provider import DONE, END, HANG_UP, KEY, WEATHER, Heard, answer, ask, chunk, stream

PARIS, OSLO = {"city": "Paris"}, {"city": "Oslo"}


def calls(*pieces, finish=None):
    return chunk(finish, tool_calls=list(pieces))


def part(arguments=None, name=None, **fields):
    return {**fields, "function": {"name": name, "arguments": arguments}}


def usage(prompt, completion, **fields):
    return {"choices": [], "usage": {"prompt_tokens": prompt, "completion_tokens": completion, **fields}}


async def test_the_request(provider, chat):
    provider.replies = [answer()]
    history = [
        UserMessage("Look", [Image("image/png", "AAAA")]),
        AssistantMessage(calls=[ToolCall("a", "get_weather", PARIS), ToolCall("b", "get_weather", '{"ci')]),
        ToolResult("a", "get_weather", "Sunny"),
        ToolResult("b", "get_weather", "Bad JSON", is_error=True),
    ]
    await ask(chat, *history, tools=[WEATHER], options={"temperature": 0})

    assert provider.requests[0]["target"] == "/v1/chat/completions"
    assert provider.requests[0]["headers"]["authorization"] == f"Bearer {KEY}"
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    sent_calls = [
        {"id": call_id, "type": "function", "function": {"name": "get_weather", "arguments": arguments}}
        for call_id, arguments in [("a", '{"city":"Paris"}'), ("b", r'{"invalid_json":"{\"ci"}')]
    ]
    function = {"name": "get_weather", "description": "Weather.", "parameters": WEATHER.parameters}
    # Neither name for the output limit is sent, since each is refused somewhere.
    assert provider.sent == {
        "model": "scripted",
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [{"type": "text", "text": "Look"}, image]},
            {"role": "assistant", "content": None, "tool_calls": sent_calls},
            {"role": "tool", "tool_call_id": "a", "content": "Sunny"},
            {"role": "tool", "tool_call_id": "b", "content": "Error: Bad JSON"},
        ],
        "tools": [{"type": "function", "function": function}],
        "stream": True,
        "stream_options": {"include_usage": True},
        "temperature": 0,
    }


async def test_options_yield_to_the_step(provider, chat):
    provider.replies = [answer(), answer()]
    options = {"tool_choice": "required", "stream_options": None, "max_completion_tokens": 9}
    await ask(chat, tools=[WEATHER], may_call_tools=False, options=options)
    assert provider.sent["tool_choice"] == "none"
    await ask(chat, options=options)
    assert provider.sent.keys() == {"model", "messages", "stream", "max_completion_tokens"}


@pytest.mark.parametrize(("options", "cause"), [({"stream": False}, "cannot set stream"), ({"x": object()}, "JSON")])
async def test_bad_options_are_named(chat, options, cause):
    with pytest.raises(InvalidError, match=cause):
        await ask(chat, options=options)


async def test_a_message_is_encoded_once(provider, chat, monkeypatch):
    encoded, encode = [], chat_format.encode_message
    monkeypatch.setattr(chat_format, "encode_message", lambda m, dialect: encoded.append(m) or encode(m, dialect))
    provider.replies = [answer(), answer()]
    history = [UserMessage("One"), AssistantMessage("Two"), UserMessage("Three")]
    await ask(chat, history[0])
    await ask(chat, *history)
    assert encoded == history
    assert [message["content"] for message in provider.sent["messages"][1:]] == ["One", "Two", "Three"]


WHOLE_PARIS, WHOLE_OSLO = json.dumps(PARIS), json.dumps(OSLO)
TWO_CALLS = {
    "interleaved by index": [
        calls(part("", "w", index=0, id="a"), part('{"city"', "w", index=1, id="b")),
        calls(part('{"city":', index=0), part(':"Oslo"}', index=1), part('"Paris"}', index=0)),
    ],
    "no index": [calls(part('{"city":', "w", id="a"), part('"Paris"}')), calls(part(WHOLE_OSLO, "w", id="b"))],
    "index always 0": [calls(part(WHOLE_PARIS, "w", index=0, id="a"), part(WHOLE_OSLO, "w", index=0, id="b"))],
    "no ids": [calls(part(WHOLE_PARIS, "w", index=0, id=""), part(WHOLE_OSLO, "w", index=0, id=""))],
    "one id for both": [calls(part(WHOLE_PARIS, "w", index=0, id="a"), part(WHOLE_OSLO, "w", index=1, id="a"))],
    "arguments as objects": [calls(part(PARIS, "w", index=0, id="a"), part(OSLO, "w", index=1, id="b"))],
    "id and name repeated": [
        calls(part('{"city":', "w", index=0, id="a"), part('"Paris"}', "w", index=0, id="a")),
        calls(part(WHOLE_OSLO, "w", index=1, id="b")),
    ],
    "a new id on every piece": [
        calls(part('{"city":', "w", index=0, id="a"), part('"Paris"}', index=0, id="x")),
        calls(part(WHOLE_OSLO, "w", index=1, id="b")),
    ],
}


@pytest.mark.parametrize("finish", ["tool_calls", "stop", None])
@pytest.mark.parametrize("quirk", TWO_CALLS)
async def test_calls_are_assembled(provider, chat, quirk, finish):
    provider.replies = [stream(chunk(role="assistant", content=None), *TWO_CALLS[quirk], chunk(finish), DONE)]
    found = (await ask(chat)).message.calls
    assert [(call.tool_name, call.args) for call in found] == [("w", PARIS), ("w", OSLO)]
    assert len({call.call_id for call in found} - {"", None}) == 2


@pytest.mark.parametrize(("text", "args"), [("", {}), (None, {}), ("null", {}), ("{oops", "{oops"), ("[1]", "[1]")])
async def test_arguments_that_are_not_an_object(provider, chat, text, args):
    provider.replies = [stream(calls(part(text, "w", index=0, id="kKSj"), finish="tool_calls"), DONE)]
    assert (await ask(chat)).message.calls == [ToolCall("kKSj", "w", args)]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([], None),
        ([usage(10, 2)], Usage(10, 2)),
        ([usage(10, 1), usage(10, 2), usage(0, 0)], Usage(10, 2)),
        ([usage(10, 2, prompt_tokens_details={"cached_tokens": 6, "cache_write_tokens": 3})], Usage(1, 2, 6, 3)),
        ([usage(10, 2, prompt_tokens_details=None, total_tokens=42)], Usage(10, 32)),
    ],
    ids=["none", "after the finish", "running totals", "cached", "reasoning only in the total"],
)
async def test_usage_is_counted_once(provider, chat, events, expected):
    provider.replies = [stream(chunk(content="ok"), chunk("stop"), *events, DONE)]
    assert (await ask(chat)).usage == expected


async def test_comments_and_empty_chunks_are_skipped(provider, chat):
    azure = [{"model": "", "choices": []}, {"model": "", "choices": [{"index": 0, "delta": None}]}]
    events = [b": OPENROUTER PROCESSING\n\n", *azure, chunk(content="A"), b"data:\n\n", chunk("stop", content="B")]
    provider.replies = [stream(*events, azure[1], DONE)]
    heard = Heard()
    assert (await ask(chat, heard=heard)).message.text == "".join(heard.texts) == "AB"


@pytest.mark.parametrize("then", [END, HANG_UP])
async def test_a_finish_reason_is_enough(provider, chat, then):
    provider.replies = [stream(chunk("stop", content="ok"), then=then)]
    assert (await ask(chat)).message.text == "ok"


@pytest.mark.parametrize(
    ("events", "then", "cause", "retryable"),
    [
        ([], END, "ended before", True),
        ([], HANG_UP, "broke before", True),
        ([b'data: {"choices":[{"finish_reason":"stop"'], END, "ended before", True),
        ([chunk("stop"), calls(part(" ", index=0))], END, "ended before", True),
        ([b"data: {oops\n\n", DONE], END, "cannot be read", True),
        ([b'data: {"choices":[{"delta":{"content":"\xff"}}]}\n\n', DONE], END, "cannot be read", True),
        ([chunk("length"), chunk("stop"), DONE], END, "output limit", False),
        ([chunk("content_filter"), DONE], END, "content filter", False),
        ([chunk("insufficient_system_resource"), DONE], END, "stopped early", True),
        ([{"error": {"code": 502, "message": "Upstream died"}}, DONE], END, "Upstream died", True),
        ([{"error": {"code": 400, "message": "No"}}, DONE], END, "No", False),
        ([{"error": "out of memory"}, DONE], END, "out of memory", True),
        ([{"choices": [{"error": {"message": "Lost"}}]}, DONE], END, "Lost", True),
        ([{"object": "error", "message": "Engine dead", "code": 500}, DONE], END, "Engine dead", True),
        ([b'error: {"code":500,"message":"Slot lost"}\n\n', DONE], END, "Slot lost", True),
    ],
)
async def test_an_unfinished_reply_is_a_failure(provider, chat, events, then, cause, retryable):
    start = [chunk(content="Half"), calls(part(WHOLE_PARIS, "w", index=0, id="a"))]
    provider.replies = [[*stream(*start, *events)[:-1], 0.01, then]]
    with pytest.raises(ModelError, match=cause) as failure:
        await ask(chat)
    assert failure.value.retryable is retryable
    assert not (failure.value.partial and failure.value.partial.message.calls)


async def test_a_stream_of_nothing_is_a_failure(provider, chat):
    provider.replies = [stream(DONE)]
    with pytest.raises(ModelError, match="ended before"):
        await ask(chat)


async def test_a_failed_reply_is_still_billed(provider, connect):
    provider.replies = [stream(chunk("length", content="Half"), usage(1_000_000, 0), DONE)]
    with pytest.raises(ModelError) as failure:
        await ask(connect("openai/gpt-5"))
    partial = failure.value.partial
    assert (partial.message.text, partial.usage, partial.cost_usd) == ("Half", Usage(1_000_000), 1.25)


async def test_overflow_inside_a_stream(provider, chat):
    provider.replies = [stream({"error": {"code": "context_length_exceeded", "message": "Too long"}})]
    with pytest.raises(ContextOverflowError):
        await ask(chat)


async def echo(provider, model, *events, to=None):
    """A reply, and how it is sent back after being stored as JSON."""
    provider.replies = [stream(*events, chunk("stop"), DONE), answer()]
    heard = Heard()
    reply = (await ask(model, heard=heard)).message
    assert "".join(heard.thoughts) == reply.reasoning
    stored = AssistantMessage(reply.text, reply.calls, reply.reasoning, json.loads(json.dumps(reply.native)))
    await ask(to or model, UserMessage("Hi"), stored)
    return reply, provider.sent["messages"][-1]


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
async def test_reasoning_goes_back_in_its_own_field(provider, chat, field):
    events = [chunk(**{field: "Hm"}), chunk(**{field: "m."}), calls(part("{}", "w", id="a"))]
    reply, sent = await echo(provider, chat, *events)
    assert reply.reasoning == sent[field] == "Hmm."
    assert sent.keys() == {"role", "content", "tool_calls", field}


async def test_another_provider_gets_none_of_it(provider, chat, connect):
    _, sent = await echo(provider, chat, chunk(reasoning_content="Hm", content="A"), to=connect("groq/x"))
    assert sent == {"role": "assistant", "content": "A"}


async def test_gemini_gets_its_thought_signatures_back(provider, connect):
    signed = {"google": {"thought_signature": "c2ln"}}
    event = calls(part("{}", "w", id="a", extra_content=signed), part("{}", "w", id="b"))
    _, sent = await echo(provider, connect("gemini/x"), event)
    assert [call.get("extra_content") for call in sent["tool_calls"]] == [signed, None]


async def test_openrouter_gets_its_reasoning_details_back_whole(provider, connect):
    text, hidden = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "x", "index": 1}
    events = [
        chunk(reasoning="A", reasoning_details=[{**text, "text": "A", "signature": None}]),
        chunk(reasoning="B", reasoning_details=[{**text, "text": "B"}]),
        chunk(reasoning_details=[{**text, "signature": "sig"}, hidden]),
    ]
    _, sent = await echo(provider, connect("openrouter/a/b"), *events)
    assert sent["reasoning_details"] == [{**text, "text": "AB", "signature": "sig"}, hidden]
    assert provider.sent["model"] == "a/b"


@settings(max_examples=60)
@given(st.lists(st.text(), min_size=1), st.sampled_from([b"\n", b"\r\n", b"\r"]), st.booleans(), st.data())
def test_how_the_bytes_are_split_changes_nothing(texts, newline, bom, data):
    events = [json.dumps(chunk(content=text), ensure_ascii=False, indent=1).encode() for text in texts]
    lines = [b"".join(b"data: " + line + newline for line in event.split(b"\n")) for event in [*events, b"[DONE]"]]
    body = b"\xef\xbb\xbf" * bom + (newline + b": note" + newline).join(lines) + newline
    body = body.replace(b"data: [DONE]", b"data:" + json.dumps(chunk("stop")).encode())
    cuts = sorted({0, len(body), *data.draw(st.lists(st.integers(0, len(body)), min_size=10))})
    heard, parser = Heard(), EventParser()
    reader = chat_format.ChatReader(heard)
    for start, end in pairwise(cuts):
        reader.feed(parser.feed(body[start:end]))
    assert reader.finish().message.text == "".join(heard.texts) == "".join(texts)
