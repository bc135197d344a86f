import pytest

from bdk.models import AssistantMessage, ContextOverflowError, ModelError, ToolCall, ToolResult, UserMessage
from bdk.sessions import Image
from bdk.usage import Usage
from tests.models.provider import WEATHER, Heard, ask, stream

REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAA"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "w", "arguments": '{"x":1}'}
COMMENT = {
    "type": "message",
    "id": "msg_1",
    "role": "assistant",
    "status": "completed",
    "phase": "commentary",
    "content": [{"type": "output_text", "text": "Checking.", "annotations": []}],
}
USAGE = {"input_tokens": 100, "output_tokens": 20, "input_tokens_details": {"cached_tokens": 60}}


def delta(kind, text, **fields):
    return {"type": f"response.{kind}.delta", "delta": text, "output_index": 0, **fields}


def done(item):
    return {"type": "response.output_item.done", "item": item}


def end(status="completed", **fields):
    return {"type": f"response.{status}", "response": {"usage": USAGE, "error": None, **fields}}


OK = stream(delta("output_text", "ok"), end())


async def test_the_request(provider, gpt):
    provider.replies = [OK]
    history = [
        UserMessage("Look", [Image("image/png", "AAAA")]),
        AssistantMessage("Checking.", [ToolCall("a", "w", {"x": 1})], "Hm", {"messages": [{"type": "thinking"}]}),
        ToolResult("a", "w", "Sunny"),
    ]
    options = {"max_tokens": 99, "reasoning_effort": "low", "reasoning": {"summary": "auto"}}
    await ask(gpt, *history, tools=[WEATHER], may_call_tools=False, options=options)

    assert provider.requests[0]["target"] == "/v1/responses"
    image = {"type": "input_image", "image_url": "data:image/png;base64,AAAA", "detail": "auto"}
    tool = {"name": "get_weather", "description": "Weather.", "parameters": WEATHER.parameters}
    assert provider.sent == {
        "model": "gpt-5",
        "instructions": "Be brief.",
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "Look"}, image]},
            {"type": "message", "role": "assistant", "content": "Checking."},
            {"type": "function_call", "call_id": "a", "name": "w", "arguments": '{"x":1}'},
            {"type": "function_call_output", "call_id": "a", "output": "Sunny"},
        ],
        "tools": [{"type": "function", **tool, "strict": False}],
        "tool_choice": "none",
        "stream": True,
        "store": False,
        "max_output_tokens": 99,
        "reasoning": {"effort": "low", "summary": "auto"},
    }


async def test_a_reply_and_its_encrypted_reasoning_go_back(provider, gpt):
    events = [
        {"type": "response.output_item.added", "item": {**REASONING, "encrypted_content": "unfinished"}},
        delta("reasoning_summary_text", "One.", summary_index=0),
        delta("reasoning_summary_text", "Two.", summary_index=1),
        done(REASONING),
        delta("output_text", "Check"),
        delta("output_text", "ing."),
        done(COMMENT),
        delta("function_call_arguments", '{"x":1}'),
        done(CALL),
    ]
    provider.replies = [stream(*events, end()), OK]
    heard = Heard()
    reply = await ask(gpt, heard=heard)
    message = reply.message
    assert message.text == "".join(heard.texts) == "Checking."
    assert message.reasoning == "".join(heard.thoughts) == "One.\n\nTwo."
    assert message.calls == [ToolCall("a", "w", {"x": 1})]
    assert reply.usage == Usage(40, 20, 60)
    assert reply.cost_usd == pytest.approx((40 * 1.25 + 20 * 10 + 60 * 0.125) / 1e6)

    await ask(gpt, UserMessage("Hi"), message, ToolResult("a", "w", "1"))
    assert provider.sent["input"][1:4] == [REASONING, COMMENT, CALL]


@pytest.mark.parametrize("items", [[REASONING], [{**REASONING, "encrypted_content": None}, CALL]])
async def test_reasoning_that_the_api_would_refuse_is_left_out(provider, gpt, items):
    provider.replies = [stream(*map(done, items), end()), OK]
    await ask(gpt, UserMessage("Hi"), (await ask(gpt)).message)
    assert not [item for item in provider.sent["input"] if "id" in item]


async def test_the_service_tier_sets_the_price(provider, gpt):
    provider.replies = [stream(end(service_tier=tier)) for tier in ("default", "flex")]
    assert (await ask(gpt)).cost_usd == pytest.approx(2 * (await ask(gpt)).cost_usd)


@pytest.mark.parametrize(
    ("ending", "cause", "retryable"),
    [
        ([], "ended before", True),
        ([end("incomplete", incomplete_details={"reason": "max_output_tokens"})], "output limit", False),
        ([end("incomplete", incomplete_details={"reason": "content_filter"})], "content filter", False),
        ([end("incomplete")], "stopped early", True),
        ([end("failed", error={"code": "server_error", "message": "Oops"})], "Oops", True),
        ([end("failed", error={"code": "invalid_prompt", "message": "No"})], "No", False),
        ([{"type": "error", "code": "rate_limit_exceeded", "message": "Slow down"}], "Slow down", True),
        ([{"type": "error", "error": {"code": "context_length_exceeded", "message": "Long"}}], "Long", False),
    ],
)
async def test_an_unfinished_reply_is_a_failure(provider, gpt, ending, cause, retryable):
    provider.replies = [stream(delta("output_text", "Half"), done(CALL), *ending)]
    with pytest.raises(ModelError, match=cause) as failure:
        await ask(gpt)
    assert failure.value.retryable is retryable
    assert isinstance(failure.value, ContextOverflowError) == (cause == "Long")
    assert not failure.value.partial.message.calls
