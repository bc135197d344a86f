import asyncio
import json
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest

from bdk.models import AssistantMessage, ModelError, ModelRequest, ToolCall, ToolResult, UserMessage
from bdk.testing import Gate, Reply, ScriptedModel, call
from bdk.usage import Usage

HI = UserMessage("hi")
ASKED = AssistantMessage(calls=[ToolCall("a", "add", {})])
ANSWERED = ToolResult("a", "add", "2")


def respond(model, *messages, seen=None):
    seen = [] if seen is None else seen
    deltas = SimpleNamespace(text=seen.append, reasoning=seen.append)
    return model.respond(ModelRequest(instructions="", messages=messages), deltas)


async def test_each_kind_of_step():
    model = ScriptedModel([[call("add", a=1), call("add", {"a": 2})], lambda r: r.messages[-1].text * 2, KeyError()])
    calls = (await respond(model, HI)).message.calls
    assert [(each.call_id, each.args) for each in calls] == [("call_1", {"a": 1}), ("call_2", {"a": 2})]
    assert (await respond(model, HI, ASKED, ANSWERED)).message.text == "22"
    with pytest.raises(KeyError):
        await respond(model, HI)
    with pytest.raises(ModelError, match="no reply for request 4"):
        await respond(model, HI)


@pytest.mark.parametrize("history", [[ASKED], [ASKED, HI, ANSWERED], [ANSWERED], [ASKED, ANSWERED, ANSWERED]])
async def test_a_broken_history_is_refused(history):
    with pytest.raises(ModelError, match="history"):
        await respond(ScriptedModel(["fine"]), HI, *history)


async def test_a_gate_holds_a_streamed_reply():
    gate, seen = Gate(), []
    step = asyncio.create_task(respond(ScriptedModel([Reply("one two", gate=gate)]), HI, seen=seen))
    await gate.reached()
    assert (seen, step.done()) == (["one ", "two"], False)
    gate.open()
    assert (await step).message.text == "one two"


def post(server, **extra):
    body = {"model": "scripted", "messages": [{"role": "system", "content": "Be kind."}], **extra}
    with build_opener(ProxyHandler({})).open(f"{server.url}/chat/completions", json.dumps(body).encode()) as response:
        return response.read().decode()


def test_over_http():
    busy = ModelError("Busy.", retryable=True, retry_after=2)
    model = ScriptedModel([Reply("a b", [call("add", a=1)], usage=Usage(3, 4, 5)), "whole", busy])
    with model.serve() as server:
        *events, done, _ = post(server, stream=True, stream_options={"include_usage": True}).split("\n\n")
        assert json.loads(post(server))["choices"][0]["message"]["content"] == "whole"
        with pytest.raises(HTTPError) as refusal:
            post(server)
    *chunks, usage = [json.loads(event.removeprefix("data: ")) for event in events]
    deltas = [chunk["choices"][0]["delta"] for chunk in chunks]
    assert "".join(delta.get("content", "") for delta in deltas) == "a b"
    assert deltas[2]["tool_calls"][0]["function"] == {"name": "add", "arguments": '{"a": 1}'}
    assert (usage["usage"]["prompt_tokens"], done) == (8, "data: [DONE]")
    assert (refusal.value.code, refusal.value.headers["Retry-After"]) == (429, "2")
    assert model.requests[0].instructions == "Be kind."
