"""The real engine, on a tiny model."""

import asyncio
import sys

import psutil
import pytest
import pytest_asyncio

from bdk.errors import InvalidError, UnsupportedError
from bdk.models import ContextOverflowError, ModelError, ModelRequest, UserMessage
from bdk.tools import Tool
from bdk_local.model import open_model
from tests.local.tiny import CONTEXT, END, write_tiny_model

pytestmark = pytest.mark.asyncio(loop_scope="module")

ADD = Tool(name="add", description="Add two numbers.", parameters={"type": "object"}, run=None)


class Heard(list):
    def __init__(self):
        self.started = asyncio.Event()

    def text(self, delta):
        self.append(delta)
        self.started.set()


def ask(model, text, heard=None, **settings):
    request = ModelRequest(instructions="", messages=[UserMessage(text)], **settings)
    return model.respond(request, Heard() if heard is None else heard)


def workers(folder):
    return [p for p in psutil.Process().children() if p.status() != "zombie" and str(folder) in p.cmdline()]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_tiny_model(tmp_path_factory.mktemp("tiny"))


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def model(folder):
    model = open_model(f"local/{folder}")
    yield model
    await model.aclose()


async def test_streams_text_and_counts_tokens(model):
    heard = Heard()
    reply = await ask(model, "Hi", heard)
    assert reply.message.text == "".join(heard) == "Hello there!!"
    assert len(heard) > 1
    assert (reply.usage.input_tokens, reply.usage.output_tokens, reply.cost_usd) == (4, 4, 0)


async def test_a_call_is_parsed_and_never_streamed(model):
    heard = Heard()
    reply = await ask(model, "Please call it", heard, tools=[ADD])
    assert [(call.tool_name, call.args) for call in reply.message.calls] == [("add", {"a": 2, "b": 3})]
    assert not heard


async def test_no_call_when_tools_are_withheld(model):
    reply = await ask(model, "Please call it", tools=[ADD], may_call_tools=False)
    assert not reply.message.calls
    assert reply.message.text.startswith('{"name"')


async def test_control_tokens_in_a_message_stay_text(model):
    reply = await ask(model, END)
    assert reply.usage.input_tokens > len(END)


async def test_a_lone_surrogate_is_no_failure(model):
    assert (await ask(model, "Hi \ud800")).message.text == "Hello there!!"


async def test_a_cut_off_reply_is_a_failure(model):
    with pytest.raises(ModelError, match=r"cut off after 5 tokens.*max_tokens") as raised:
        await ask(model, "forever", options={"max_tokens": 5})
    assert raised.value.partial.usage.output_tokens == 5


async def test_too_long_a_history_is_an_overflow(model):
    with pytest.raises(ContextOverflowError, match=f"{CONTEXT} tokens"):
        await ask(model, "x" * (CONTEXT + 1))


async def test_bad_options_are_named(model):
    with pytest.raises(InvalidError, match="no option 'enable_shell'"):
        await ask(model, "Hi", options={"enable_shell": True})
    with pytest.raises(ModelError, match="temperature"):
        await ask(model, "Hi", options={"temperature": "warm"})


async def test_a_cancelled_reply_keeps_the_model_loaded_and_leaks_into_no_other(model, folder):
    heard = Heard()
    endless = asyncio.create_task(ask(model, "forever", heard))
    await heard.started.wait()
    before = workers(folder)
    endless.cancel()
    assert (await ask(model, "Hi")).message.text == "Hello there!!"
    assert endless.cancelled()
    assert workers(folder) == before != []


async def test_sessions_that_share_the_model_get_their_own_replies(model):
    replies = await asyncio.gather(ask(model, "Hi"), ask(model, "Result"), ask(model, "Hi"))
    assert [reply.message.text for reply in replies] == ["Hello there!!", "It is done.", "Hello there!!"]


async def test_a_killed_engine_fails_one_reply_and_starts_again(model, folder):
    await model.warm()
    workers(folder)[0].kill()
    with pytest.raises(ModelError, match="lack of memory"):
        await ask(model, "Hi")
    assert (await ask(model, "Hi")).message.text == "Hello there!!"


@pytest.mark.parametrize("limit", ["BDK_MODEL_IDLE_TIMEOUT", "BDK_MODEL_TIMEOUT"])
async def test_an_engine_that_hangs_is_ended_and_replaced(tmp_path, monkeypatch, limit):
    hanging = tmp_path / "python"
    hanging.write_text("#!/bin/sh\ncat > /dev/null\n")
    hanging.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(hanging))
    monkeypatch.setenv(limit, "0.2")
    model = open_model(f"local/{tmp_path}")
    for _ in range(2):
        with pytest.raises(ModelError, match=rf"timed out.* 0.2 s \({limit}\)"):
            await ask(model, "Hi")
        assert not workers(tmp_path)


async def test_the_engine_is_silent_and_ends_with_the_model(tmp_path, capfd, caplog):
    model = open_model(f"local/{write_tiny_model(tmp_path)}")
    await ask(model, "Hi")
    await model.aclose()
    assert capfd.readouterr() == ("", "")
    assert caplog.messages == [f"Loading {tmp_path}..."]
    assert not workers(tmp_path)


async def test_damaged_weights_are_one_line(tmp_path):
    (write_tiny_model(tmp_path) / "model.safetensors").write_bytes(b"not weights")
    with pytest.raises(ModelError, match=r"^Cannot load the model [^\n]+$"):
        await ask(open_model(f"local/{tmp_path}"), "Hi")


async def test_without_the_engine_it_says_why(monkeypatch):
    monkeypatch.setitem(sys.modules, "mistralrs", None)
    with pytest.raises(UnsupportedError, match=r"mistralrs, is not installed.*BDK_MODEL"):
        open_model("local/any")
