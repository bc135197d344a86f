import copy
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdk.errors import InvalidError
from bdk_sessions.summaries import compact
from bdk_sessions.traces import read_trajectory

SPENT = {"usage": {"inputTokens": 2}, "cost": {"totalUsd": 0.5, "model": "a/b"}}
TURN = [
    ("message.received", {"text": "Hi"}),
    ("turn.started", {}),
    ("actions.requested", {"calls": [{"callId": "c", "toolName": "f", "args": {}}]}),
    ("action.result", {"callId": "c", "output": "Done", "isError": False}),
    ("message.completed", {"text": "Hello"}),
    ("turn.failed", {"status": "error", "message": "No.", **SPENT}),
]
EVENTS = [{"type": kind, "index": 0, "sessionId": "s", "turnId": "t", "at": "", "data": data} for kind, data in TURN]


def lines_of(events, end=b"\n"):
    return [json.dumps(event).encode() + end for event in events]


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("odd", [None, True, -1, 1e308, 10**400, "x", [None], {"x": 1}], ids=lambda odd: str(odd)[:9])
def test_a_trace_with_any_one_value_damaged_is_shown_or_refused(odd):
    events = copy.deepcopy(EVENTS)
    for holder, key in list(places(events)):
        usual, holder[key] = holder[key], odd
        with suppress(InvalidError):
            assert "turn" in compact(read_trajectory(lines_of(events), "trace"))
        holder[key] = usual


@given(st.binary(max_size=8), st.integers(0, 80))
def test_any_bytes_in_a_trace_are_read_or_refused_by_line(noise, place):
    first, second, *rest = lines_of(EVENTS)
    try:
        read_trajectory([first, second[:place] + noise + second[place:], *rest], "trace")
    except InvalidError as error:
        assert error.message.startswith("trace:2: ")  # noqa: PT017


def test_a_trace_reads_the_same_however_it_was_saved():
    first, *rest = lines_of(EVENTS, b"\r\n")
    saved = [b"\xef\xbb\xbf" + first, b"\r\n", *rest, b" "]
    assert read_trajectory(saved, "trace") == read_trajectory(lines_of(EVENTS), "trace")
