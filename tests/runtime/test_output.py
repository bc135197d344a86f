"""Reading an answer as data."""

from contextlib import suppress
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdk.errors import InvalidError
from bdk_runtime.turns.output import read_output

PIECES = [
    "```",
    "```json",
    "\n",
    "\r\n",
    '{"urgency": 1}',
    '{"urgency":',
    "{",
    "}",
    "[" * 2000,
    "9" * 5000,
    '"\\ud800"',
]


@dataclass
class Grade:
    urgency: int


@pytest.mark.parametrize("wrapping", ["%s", "```\n%s\n```", "Here:\n```json \n%s\n```\nDone.", "```JSON\r\n%s\r\n```"])
def test_json_is_read_from_a_code_block_too(wrapping):
    assert read_output(wrapping % '{"urgency": 3}', Grade) == {"urgency": 3}


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=6).map("".join))
def test_any_answer_fits_or_is_refused(answer):
    with suppress(InvalidError):
        assert isinstance(read_output(answer, Grade)["urgency"], int)
