"""Checks what a channel reads from payloads that hold only the fields which matter."""

import json
from operator import attrgetter

from bdk.channels import Request

OLD, NEW, NONE = "a" * 40, "b" * 40, "0" * 40
MISFITS = [None, "", "x", 1.5, -1, [], [1], {}, {"x": 1}]


def read(channel, name, payload, expected):
    """The one event's values for the keys of `expected`, which may have a dot."""
    (event,) = channel.events(name, payload)
    return {key: attrgetter(key)(event) for key in expected}


def damaged(value):
    """Every copy of `value` in which one part is missing, or is of another kind."""
    yield from MISFITS
    if isinstance(value, dict):
        for key in value:
            yield {other: value[other] for other in value if other != key}
            yield from (value | {key: each} for each in damaged(value[key]))
    elif isinstance(value, list) and value:
        yield from ([each, *value[1:]] for each in damaged(value[0]))


def check_damage(channel, headers, payload):
    """A forge disables a webhook that fails. So no damage may raise, or give handlers a field that they trip over."""
    for add in (channel.on_push, channel.on_check, channel.on_review, channel.on_issue, channel.on_other()):
        add(lambda event: None)
    for each in damaged(payload):
        for delivery in channel.parse(Request(headers=headers, body=json.dumps(each).encode())):
            (event,) = channel._read_events(delivery.payload["name"], delivery.payload["body"])
            texts = [getattr(event, name, "") for name in ("name", "action", "title", "body", "head_sha", "after")]
            assert all(isinstance(text, str) for text in [*texts, *event.sender.names]), each
