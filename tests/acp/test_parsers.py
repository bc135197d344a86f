"""Whatever a coding agent or a bridge sends, there is a result or a clear error."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace

import msgspec
from fastapi import WebSocketDisconnect
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from bdk.models import ModelError, ToolCall
from bdk_acp.bridge.link import Link
from bdk_acp.engine.inbox import Chunk, Inbox
from bdk_acp.engine.launch import Launch
from bdk_acp.engine.peer import Peer

ODD = st.sampled_from([None, True, -1, "", "x", "\ud83d", [], [1], [{}], {}, {"a": None}])


def spoilt(value):
    """`value`, in which a few parts may be anything."""
    if isinstance(value, dict):
        whole = st.fixed_dictionaries({key: spoilt(item) for key, item in value.items()})
    else:
        whole = st.tuples(*map(spoilt, value)).map(list) if isinstance(value, list) else st.just(value)
    return st.integers(0, 7).flatmap(lambda number: ODD if number == 7 else whole)


FILE = {"type": "resource", "resource": {"uri": "a", "text": "b"}}
CALL = {"toolCallId": "c", "title": "Read", "kind": "read", "content": [{"type": "content", "content": FILE}]}


@settings(max_examples=150)
@given(
    spoilt({"update": {"sessionUpdate": "agent_message_chunk", "content": FILE}}),
    spoilt({"update": {"sessionUpdate": "tool_call", "status": "completed", "rawInput": {"a": "b"}, **CALL}}),
)
def test_any_update_is_left_out_or_can_be_stored(chunk, call):
    async def main():
        inbox = Inbox((), (), [])
        inbox.is_open = True
        for params in (chunk, call):
            await inbox.handle("session/update", params, True)
        inbox.end_prompt(None)
        while item := inbox.items.get_nowait():
            own = await inbox.allow(item.call_id) if isinstance(item, ToolCall) else None
            msgspec.json.encode(item.text if isinstance(item, Chunk) else [item.args, own.output])

    asyncio.run(main())


@given(spoilt({"sessionId": "s", "toolCall": CALL, "options": [{"optionId": "y", "name": "Y", "kind": "allow_once"}]}))
def test_no_request_for_permission_is_granted_unasked(params):
    async def main():
        inbox = Inbox((), (), [])
        inbox.is_open = True
        asyncio.get_running_loop().call_soon(inbox.release)
        with suppress(ValidationError):  # The SDK answers it with "invalid params".
            answer = await inbox.handle("session/request_permission", params, False)
            assert answer == {"outcome": {"outcome": "cancelled"}}

    asyncio.run(main())


@settings(max_examples=150)
@given(
    spoilt({"protocolVersion": 1, "agentCapabilities": {"loadSession": True, "sessionCapabilities": {"resume": {}}}}),
    spoilt({"sessionId": "s", "modes": {"availableModes": [{"id": "default"}]}}),
    spoilt({"stopReason": "end_turn", "usage": {"inputTokens": 1}}),
)
def test_any_answer_is_read_or_fails_the_turn_by_name(tmp_path_factory, hello, opened, ending):
    async def send_request(method, params):
        return {"initialize": hello, "session/prompt": ending}.get(method, opened)

    async def main():
        peer = Peer(Launch(command=["coder"]), None, SimpleNamespace(send_request=send_request))
        try:
            await peer.begin(tmp_path_factory.getbasetemp(), [], "earlier")
            return msgspec.json.encode([peer.session_id, await peer.prompt([])])
        except ModelError as error:
            return error.message

    result = asyncio.run(main())
    assert isinstance(result, bytes) or "coder" in result


FRAMES = [{"type": "Chunk", "id": 0, "data": b"x"}, {"type": "Renew", "token": "t"}, {"type": "Ack", "id": 0}]


@given(st.lists(st.one_of(*map(spoilt, FRAMES)), max_size=3), st.binary(max_size=20))
def test_any_frame_is_taken_or_ends_the_connection(frames, noise):
    waiting = [noise, *(msgspec.msgpack.encode(frame) for frame in frames if "\\ud83d" not in ascii(frame))]
    renewals = []

    async def receive_bytes():
        if not waiting:
            raise WebSocketDisconnect
        return waiting.pop()

    asyncio.run(Link(SimpleNamespace(receive_bytes=receive_bytes)).read(lambda token: not renewals.append(token)))
    assert all(isinstance(token, str) for token in renewals)
