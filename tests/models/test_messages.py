import pytest

from bdk.models import AssistantMessage, ContextOverflowError, ModelError, ToolCall, ToolResult, UserMessage
from bdk.sessions import Image
from bdk.usage import Usage
from tests.models.provider import KEY, WEATHER, Heard, ask, stream

CACHE = {"type": "ephemeral"}


def start(**usage):
    return {"type": "message_start", "message": {"usage": {"input_tokens": 10, "output_tokens": 1, **usage}}}


def block(index, content, *deltas):
    return [
        {"type": "content_block_start", "index": index, "content_block": content},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


def text(index, value):
    return block(index, {"type": "text", "text": ""}, {"type": "text_delta", "text": value})


def tool_use(index, call_id, *pieces, **fields):
    deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    return block(index, {"type": "tool_use", "id": call_id, "name": "w", **fields}, *deltas)


def stop(reason="end_turn", **usage):
    delta = {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 5, **usage}}
    return [delta, {"type": "message_stop"}]


OK = stream(start(), *text(0, "ok"), *stop())


async def test_the_request(provider, claude):
    provider.replies = [OK]
    history = [
        UserMessage("Look", [Image("image/png", "AAAA")]),
        AssistantMessage(" "),
        UserMessage(""),
        AssistantMessage("Checking.", [ToolCall("functions.w:0", "w", {"a": 1}), ToolCall("b", "w", "{oops")]),
        ToolResult("functions.w:0", "w", ""),
        ToolResult("b", "w", "Bad JSON", is_error=True),
        UserMessage("Hurry"),
    ]
    await ask(claude, *history, tools=[WEATHER], may_call_tools=False)

    request = provider.requests[0]
    assert request["target"] == "/v1/messages"
    assert request["headers"].items() >= {"x-api-key": KEY, "anthropic-version": "2023-06-01"}.items()
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    assert provider.sent == {
        "model": "claude-sonnet-4-6",
        "max_tokens": 32000,
        "stream": True,
        "cache_control": CACHE,
        "system": [{"type": "text", "text": "Be brief.", "cache_control": CACHE}],
        "tools": [{"name": "get_weather", "description": "Weather.", "input_schema": WEATHER.parameters}],
        "tool_choice": {"type": "none"},
        "messages": [
            {
                "role": "user",
                "content": [image, {"type": "text", "text": "Look"}, {"type": "text", "text": "(empty)"}],
            },
            {
                "role": "assistant",
                "content": [
                    {"type": "text", "text": "Checking."},
                    {"type": "tool_use", "id": "functions_w_0", "name": "w", "input": {"a": 1}},
                    {"type": "tool_use", "id": "b", "name": "w", "input": {"invalid_json": "{oops"}},
                ],
            },
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "tool_use_id": "functions_w_0", "content": "(empty)", "is_error": False},
                    {"type": "tool_result", "tool_use_id": "b", "content": "Bad JSON", "is_error": True},
                    {"type": "text", "text": "Hurry"},
                ],
            },
        ],
    }


@pytest.mark.parametrize("cache", [None, {"type": "ephemeral", "ttl": "1h"}])
async def test_both_cache_marks_follow_the_option(provider, claude, cache):
    provider.replies = [OK]
    await ask(claude, options={"cache_control": cache, "max_tokens": 7})
    assert provider.sent.get("cache_control") == provider.sent["system"][0].get("cache_control") == cache
    assert provider.sent["max_tokens"] == 7


async def test_calls_with_and_without_streamed_json(provider, claude):
    blocks = [
        *tool_use(0, "a", '{"ci', 'ty":"Paris"}', input={}),
        *tool_use(1, "b", "", input={}),
        *tool_use(2, "c"),
        *tool_use(3, "d", input={"x": 1}),
    ]
    provider.replies = [stream(start(), {"type": "ping"}, *blocks, {"type": "novel"}, *stop("tool_use"))]
    found = (await ask(claude)).message.calls
    assert [(c.call_id, c.args) for c in found] == [("a", {"city": "Paris"}), ("b", {}), ("c", {}), ("d", {"x": 1})]


async def test_usage_is_cumulative_and_the_hour_cache_costs_more(provider, claude):
    counts = {"cache_read_input_tokens": 1000, "cache_creation_input_tokens": 300}
    first = start(**counts, cache_creation={"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 200})
    provider.replies = [stream(first, *text(0, "ok"), *stop(input_tokens=None, cache_read_input_tokens=1000))]
    reply = await ask(claude)
    assert reply.usage == Usage(10, 5, 1000, 300)
    assert reply.cost_usd == pytest.approx((10 * 3 + 5 * 15 + 1000 * 0.3 + 100 * 3.75 + 200 * 6) / 1e6)


async def test_thinking_goes_back_unchanged_and_in_order(provider, claude):
    thinking = block(
        0,
        {"type": "thinking", "thinking": "", "signature": ""},
        {"type": "thinking_delta", "thinking": "Hm"},
        {"type": "thinking_delta", "thinking": "m."},
        {"type": "signature_delta", "signature": "c2ln"},
    )
    cited = block(1, {"type": "text", "text": "A"}, {"type": "citations_delta", "citation": {}})
    redacted = {"type": "redacted_thinking", "data": "xyz"}
    blocks = [*thinking, *cited, *tool_use(2, "a"), *block(3, redacted), *tool_use(4, "b")]
    provider.replies = [stream(start(), *blocks, *stop("tool_use")), OK]
    heard = Heard()
    reply = (await ask(claude, heard=heard)).message
    assert (reply.text, reply.reasoning) == ("".join(heard.texts), "".join(heard.thoughts)) == ("A", "Hmm.")

    await ask(claude, UserMessage("Hi"), reply, ToolResult("a", "w", "1"), ToolResult("b", "w", "2"))
    assert provider.sent["messages"][1]["content"] == [
        {"type": "thinking", "thinking": "Hmm.", "signature": "c2ln"},
        {"type": "text", "text": "A"},
        {"type": "tool_use", "id": "a", "name": "w", "input": {}},
        redacted,
        {"type": "tool_use", "id": "b", "name": "w", "input": {}},
    ]


def error(kind):
    return [{"type": "error", "error": {"type": kind, "message": f"It was {kind}"}}]


@pytest.mark.parametrize(
    ("ending", "cause", "retryable"),
    [
        ([], "ended before", True),
        (stop("max_tokens"), "output limit", False),
        (stop("refusal"), "content filter", False),
        (stop("pause_turn"), "pause_turn", True),
        (stop("schema_enforcement_failed"), "schema_enforcement_failed", True),
        (stop("model_context_window_exceeded"), "context window", False),
        (error("overloaded_error"), "overloaded", True),
        (error("invalid_request_error"), "invalid_request", False),
        (text(9, "x")[1:], "never began", True),
    ],
)
async def test_an_unfinished_reply_is_a_failure_that_was_billed(provider, claude, ending, cause, retryable):
    provider.replies = [stream(start(), *text(0, "Half"), *tool_use(1, "a", "{}"), *ending)]
    with pytest.raises(ModelError, match=cause) as failure:
        await ask(claude)
    assert failure.value.retryable is retryable
    assert isinstance(failure.value, ContextOverflowError) == (cause == "context window")
    partial = failure.value.partial
    assert (partial.message.text, partial.message.calls, partial.usage.input_tokens) == ("Half", (), 10)
    assert partial.cost_usd > 0
