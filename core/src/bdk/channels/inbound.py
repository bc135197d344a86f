"""What comes in through a channel, and what its handler may ask for."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol, get_args

from attrs import Factory, field, frozen

from bdk.errors import InvalidError, TooLargeError
from bdk.host import Host
from bdk.sessions import MAX_ATTACHED_BYTES, MAX_MESSAGE_CHARS, Admission, Caller, Image
from bdk.store import Delete, Put

MAX_CONVERSATION_CHARS = 1024


@frozen
class Delivery:
    conversation: str
    """The channel's key for a thread or pull request. Its deliveries are handled in order, and share a session."""
    payload: Any
    """JSON data, which may also hold bytes."""
    key: str | Sequence[str] = field(default=(), kw_only=True)
    """A delivery is dropped if any of its keys has been seen in the last seven days."""
    group: str | None = field(default=None, kw_only=True)
    """Deliveries of one group that wait next to each other are merged into one."""
    delay: float = field(default=0, kw_only=True)
    """Seconds of quiet to wait for, so that more of the group can arrive."""


@frozen
class Message:
    """Send `text` to the conversation's session, which is started if need be."""

    text: str
    admission: Admission = field(default="coalesce", kw_only=True)
    principal: str | Caller | None = field(default=None, kw_only=True)
    """The service's name for the sender, which gets the channel's id in front; or a `Caller`, used as it is."""
    shared: bool = field(default=True, kw_only=True)
    """Whether others may read or join the conversation. Only an unshared one sees its sender's own memory."""
    title: str | None = field(default=None, kw_only=True)
    attributes: Mapping[str, Any] = field(factory=dict, kw_only=True)
    """JSON kept with the session, and given back with each reply."""
    files: Mapping[str, str | bytes] = field(factory=dict, kw_only=True)
    images: Sequence[Image] = field(default=(), kw_only=True)
    conversation: str | None = field(default=None, kw_only=True)
    """For a custom channel's routes. Without it, each message starts a session."""
    key: str | None = field(default=None, kw_only=True)
    """For a custom channel's routes: as `Delivery.key`."""


def check_message(message: Message) -> None:
    """Raises `InvalidError` for what no session would take."""
    if not isinstance(message.text, str) or not (message.text.strip() or message.images):
        raise InvalidError("The message is empty.")
    if len(message.text) > MAX_MESSAGE_CHARS:
        raise TooLargeError(f"The message has {len(message.text):,} characters; the limit is {MAX_MESSAGE_CHARS:,}.")
    if message.admission not in get_args(Admission):
        raise InvalidError(f"admission must be one of {', '.join(get_args(Admission))}.")
    if sum(map(len, message.files.values())) > MAX_ATTACHED_BYTES:
        raise TooLargeError(f"The message's files hold more than the limit of {MAX_ATTACHED_BYTES // 2**20} MiB.")


@frozen
class Stop:
    """Cancel the conversation's turn, and the messages that wait behind it."""

    conversation: str | None = None
    """For a custom channel's routes."""


@frozen(kw_only=True)
class Answer:
    """Settle an approval. The channel must have checked that `principal` may."""

    call_id: str
    approved: bool
    principal: str | Caller | None = None
    reason: str | None = None
    conversation: str | None = None
    """For a custom channel's routes."""


@frozen
class Notice:
    """Say something in the conversation without a turn."""

    text: str
    attributes: Mapping[str, Any] = Factory(dict)
    """Laid over the session's, for this notice."""


Action = Message | Stop | Answer | Notice | Put | Delete
"""A `Put` or `Delete` is stored in the transaction that finishes the delivery."""


class Inbox(Protocol):
    """One channel's way in. It works in every server, with or without the lease."""

    @property
    def host(self) -> Host: ...

    async def accept(self, delivery: Delivery, *, wait: float = 0) -> bool:
        """Store a delivery, after which it is safe to acknowledge. Returns `False` for a duplicate.

        With `wait`, also give it up to that many seconds to be handled.
        """

    async def seen(self, key: str) -> str | None:
        """The conversation of the delivery that had this key, if there was one."""

    async def cap_reached(self, conversation: str) -> Literal["conversation", "day"] | None:
        """Which cap would refuse a message now, as far as this server knows."""
