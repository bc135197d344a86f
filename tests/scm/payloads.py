"""Checks what a channel reads from payloads that hold only the fields which matter."""

from operator import attrgetter

OLD, NEW, NONE = "a" * 40, "b" * 40, "0" * 40


def read(channel, name, payload, expected):
    """The one event's values for the keys of `expected`, which may have a dot."""
    (event,) = channel.events(name, payload)
    return {key: attrgetter(key)(event) for key in expected}
