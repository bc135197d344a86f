"""The requests that change a session. They are data, so that they can be passed to the process that holds it."""

from typing import Any

import msgspec

from bdk.errors import InvalidError, TooLargeError
from bdk.host import Origin
from bdk.sessions import MAX_ATTACHED_BYTES, MAX_LABEL_CHARS, MAX_MESSAGE_CHARS, Send
from bdk.times import read_instant


class _Request(msgspec.Struct, tag=True):
    session_id: str


class Deliver(_Request):
    send: Send
    origin: Origin
    also: list[Any]
    """Changes to store with the message."""


class Stop(_Request):
    drop_waiting: bool


class Answer(_Request):
    call_id: str
    approved: bool
    principal: str
    reason: str | None


class Record(_Request):
    """Log an event that belongs to no turn."""

    kind: str
    data: dict[str, Any]
    needs_idle: bool = False


class Remove(_Request):
    idle_since: str | None = None
    """Remove the session only if it has been at rest since this time."""


Request = Deliver | Stop | Answer | Record | Remove


def check_text(name: str, text: str | None, limit: int) -> None:
    if text is None:
        return
    if len(text) > limit:
        raise TooLargeError(f"The {name} has {len(text):,} characters; the limit is {limit:,}.")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InvalidError(f"The {name} is not valid Unicode at character {error.start}.") from None


def check_send(send: Send) -> None:
    check_text("message", send.message, MAX_MESSAGE_CHARS)
    check_text("title", send.title, MAX_LABEL_CHARS)
    check_text("idempotency key", send.idempotency_key, MAX_LABEL_CHARS)
    if not send.images and (not send.message or send.message.isspace()):
        raise InvalidError("The message is empty.")
    if send.as_of:
        read_instant(send.as_of, "asOf")
    if sum(len(image.data) for image in send.images) * 3 // 4 > MAX_ATTACHED_BYTES:
        raise TooLargeError(f"The images are larger than {MAX_ATTACHED_BYTES // 2**20} MiB together.")
    for image in send.images:
        try:
            msgspec.convert(image.data, bytes)
        except ValueError:
            raise InvalidError("An image's data is not base64.") from None
