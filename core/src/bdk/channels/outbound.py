"""What goes out through a channel."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from attrs import Factory, frozen

from bdk.clock import new_id
from bdk.context import Context
from bdk.errors import InvalidError, NotFoundError, TooLargeError
from bdk.events import Event
from bdk.host import OUTBOX
from bdk.store import Enqueue

MAX_POST_CHARS = 200_000

Kind = Literal["reply", "failure", "stopped", "approval", "resolved", "notice", "post"]


@frozen(kw_only=True)
class Outgoing:
    kind: Kind
    marker: str
    """Letters and digits that name this item, the same at every attempt."""
    text: str
    """Markdown. It is empty for `stopped` and `resolved`."""
    conversation: str | None
    to: str | None = None
    """Where a post or a schedule's answer goes, in the channel's own terms, when it has no conversation."""
    attributes: Mapping[str, Any] = Factory(dict)
    event: Event | None = None
    """What it reports. A notice and a post have none."""
    request_refs: Sequence[str] = ()
    """For `resolved`, what `Channel.post` returned for the parts of the approval request."""


@frozen(kw_only=True)
class Part:
    """One message or comment of an item."""

    item: Outgoing
    text: str
    index: int
    count: int
    marker: str
    """Leave it in what is posted, where `Channel.find` can see it."""
    refs: Sequence[str]
    """What `Channel.post` returned for the parts before this one."""
    since: float
    """Nothing of this item was sent before this Unix time."""


async def post(ctx: Context, channel: str, text: str, *, to: str | None = None) -> bool:
    """Store a post, for a server to deliver. Returns `False`, and posts nothing, in an eval or a dry run.

    Without `to`, it goes to the session's own conversation, which must be on that channel.
    """
    session = ctx.session
    if session and session.root_id and (root := await ctx.host.store.session(session.root_id)):
        session = root.session
    check_destination(ctx.host.project.values("channels"), channel, to)
    if not text.strip():
        raise InvalidError("A post needs some text.")
    if len(text) > MAX_POST_CHARS:
        raise TooLargeError(f"A post may have {MAX_POST_CHARS:,} characters, and this has {len(text):,}.")
    if to is not None:
        lane, conversation, attributes = f"post/{channel}/{to}", None, {"to": to}
    if session and (session.dry_run or session.purpose == "eval"):
        return False
    if to is None:
        if session is None or session.channel != channel:
            raise InvalidError(f"This session is not a conversation on '{channel}', so the post needs `to`.")
        lane, conversation, attributes = session.session_id, session.conversation, session.attributes
    await ctx.host.store.write(outbox_entry("post", text, channel, lane, conversation, attributes))
    return True


def check_destination(channels: Mapping[str, Any], name: str, to: str | None) -> None:
    """Raises unless the channel `name` could post, and to that address."""
    if name not in channels:
        raise NotFoundError(f"There is no channel '{name}'. This agent has: {', '.join(channels) or 'none'}.")
    if not channels[name].replies:
        raise InvalidError(f"The channel '{name}' cannot post. Give it a function with @channel.on_reply.")
    if to is not None:
        channels[name].check_address(to)


def outbox_entry(
    kind: Literal["notice", "post"],
    text: str,
    channel: str,
    lane: str,
    conversation: str | None,
    attributes: Mapping[str, Any],
    *,
    optional: bool = False,
) -> Enqueue:
    """An outbox item that reports no event. An `optional` one is dropped rather than retried."""
    said = {"id": new_id(kind), "kind": kind, "text": text, "optional": optional}
    value = {"channel": channel, "conversation": conversation, "attributes": dict(attributes), "said": said}
    return Enqueue(OUTBOX, lane, value)
