"""Whatever a server says in place of a reply, it becomes a `ModelError`."""

import json

from hypothesis import given
from hypothesis import strategies as st

from bdk.models import ModelError
from bdk_models.failures import response_error, stream_error

FIELDS = st.sampled_from(["error", "message", "detail", "type", "code", "metadata", "raw"])
ERRORS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=3),
    max_leaves=6,
)
BODIES = ERRORS.map(lambda error: json.dumps(error).encode()) | st.binary(max_size=20) | st.just(b"[" * 5000)
WAITS = st.sampled_from(["nan", "inf", "-1", "1e999", "Sun, 06 Nov 99999 08:49:37 GMT"]) | st.text(max_size=5)


@given(st.integers(200, 599), st.dictionaries(st.sampled_from(["retry-after", "retry-after-ms"]), WAITS), BODIES)
def test_any_response_names_its_status_and_a_finite_wait(status, headers, body):
    error = response_error(status, headers, body)
    assert f"HTTP {status}".encode() in error.message.encode()
    assert 0 <= (error.retry_after or 0) < float("inf")


@given(ERRORS)
def test_any_error_in_a_stream_is_a_model_error(error):
    assert isinstance(stream_error(error), ModelError)
