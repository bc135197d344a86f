"""Whatever an envelope holds, it is ignored, refused or gives a sound delivery, and no guard is passed."""

import re
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from bdk.errors import InvalidError
from bdk_slack.events import APPROVE, Identity, Policy, read_envelope
from tests.faults.test_parsers import damaged

ME = Identity("UBOT", "BBOT", "T1")
POLICY = Policy(
    channel_posts=frozenset({"C1"}), debounce=1, images=True, allow_bots=False, allow_external=False, approvers=None
)
MESSAGE = {
    "type": "message",
    "channel": "C1",
    "user": "U1",
    "team": "T1",
    "text": "Hi",
    "ts": "1.2",
    "thread_ts": "1.1",
}
CLICK = {
    "type": "block_actions",
    "user": {"id": "U1"},
    "channel": {"id": "C1"},
    "message": {"ts": "1.2", "thread_ts": "1.1"},
    "actions": [{"action_id": APPROVE, "value": "call_1", "action_ts": "1.3"}],
}


@given(st.sampled_from([{"event": MESSAGE}, CLICK]).flatmap(lambda payload: damaged({"payload": payload})))
def test_a_damaged_envelope_is_ignored_refused_or_delivered_whole(envelope):
    delivery = None
    with suppress(InvalidError):
        delivery = read_envelope(envelope, ME, POLICY)
    if delivery:
        assert re.fullmatch(r"(C1|x)/(1\.[12]|x)", delivery.conversation)
        assert delivery.payload.get("call", "x") in ("call_1", "x")
        assert delivery.payload.get("user", "x") in ("U1", "x")


@given(st.sampled_from([{"user": "UBOT"}, {"bot_id": "B2"}, {"user_team": "T2"}]), damaged(MESSAGE))
def test_no_damage_lets_in_the_bot_itself_another_bot_or_an_outsider(stranger, message):
    assert read_envelope({"payload": {"event": message | stranger}}, ME, POLICY) is None
