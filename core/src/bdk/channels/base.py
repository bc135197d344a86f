"""What a channel pack extends. docs/channel-packs.md is the guide."""

from collections.abc import AsyncIterator, Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from attrs import field, frozen, validators

from bdk.channels.inbound import Action, Delivery, Inbox
from bdk.channels.markdown import split_markdown
from bdk.channels.outbound import Outgoing, Part
from bdk.channels.web import Request, Response
from bdk.context import Context
from bdk.errors import NotFoundError, UnsupportedError
from bdk.events import Event
from bdk.info import Diagnostic
from bdk.serving import Health
from bdk.sessions import Session
from bdk.tools import Tool

_count: Any = validators.optional([validators.instance_of(int), validators.ge(1)])


@frozen(kw_only=True)
class Caps:
    """How many messages may go to the model in a UTC day. `None` lifts a cap."""

    per_conversation: int | None = field(default=50, validator=_count)
    per_day: int | None = field(default=1000, validator=_count)


class Channel:
    """Every method has a default, so a channel overrides only what its service needs."""

    kind: ClassVar[str] = "custom"
    max_chars: int | None = None
    """The most that one posted message may hold."""

    def __init__(self, *, caps: Caps | None = None, description: str = "") -> None:
        if not isinstance(caps, Caps | None):
            raise TypeError("caps must be a Caps, as in caps=Caps(per_conversation=20)")
        self.caps = caps or Caps()
        self.description = description
        self.name = ""
        """The id, which the loader sets from the file's name."""
        self.project_root = Path()
        """The project's folder, which the loader also sets."""

    @property
    def webhook(self) -> bool:
        """Whether an outside service calls it, which means that the server is probably behind a proxy."""
        return False

    @property
    def replies(self) -> bool:
        """Whether it has anywhere to post."""
        return type(self).post is not Channel.post

    def details(self) -> dict[str, Any]:
        """JSON for `bdk info`, with no secret in it."""
        return {}

    def check(self) -> Iterable[Diagnostic]:
        """Findings for `bdk validate`. It runs whenever the project loads, so it must not use the network."""
        return ()

    # Coming in.

    async def respond(self, request: Request, inbox: Inbox) -> Response:
        """Answer a request under `/v1/channels/<id>`. Nobody has authenticated it."""
        raise NotFoundError(f"The channel '{self.name}' takes no requests.")

    async def start(self, inbox: Inbox) -> None:
        """Connect, in the one server that holds the lease. If it raises, it is called again after a pause."""

    async def drain(self) -> None:
        """Take no more deliveries. Posts may still follow, until `aclose`."""

    async def health(self) -> Health:
        return Health()

    async def aclose(self) -> None:
        """Close clients. It is called in any process that loaded the agent, and maybe more than once."""

    def merge(self, earlier: Delivery, later: Delivery) -> Delivery:
        """One delivery for two of a group."""
        return later

    async def handle(self, delivery: Delivery, ctx: Context) -> Action | Sequence[Action] | None:
        """Decide what a stored delivery does. After a failure or a crash it is called again.

        `ctx.session` is the conversation's session, if it has one. At most one action may be a `Message`.
        """
        return None

    # Going out.

    def check_address(self, to: str) -> None:
        """Raise `InvalidError` if nothing could be posted to `to`."""

    async def render(self, item: Outgoing, ctx: Context) -> Sequence[str]:
        """The text of each part to post; none drops the item. The parts are stored, so retries send the same."""
        return split_markdown(item.text, self.max_chars)

    async def post(self, part: Part, ctx: Context) -> str | None:
        """Send one part, and return the service's id for it.

        `RetryLaterError` waits as told, any other `BdkError` that is not transient parks the item, and every other
        exception is retried with backoff.
        """
        raise UnsupportedError(f"The channel '{self.name}' cannot post.")

    async def find(self, part: Part, ctx: Context) -> str | None:
        """The id of the message that carries `part.marker`, if any. Asked only when it may have been sent."""
        return None

    async def stream(self, batches: AsyncIterator[list[Event]], ctx: Context) -> None:
        """Follow a turn live, until it ends or parks. A batch is all that came while the one before was handled.

        Nothing here is durable. The outcome still goes through `post`, once this has returned.
        """

    # Tools.

    async def tools(self, session: Session) -> Sequence[Tool]:
        """For the channel's own sessions."""
        return ()

    async def other_tools(self, session: Session | None) -> Sequence[Tool]:
        """For every other session, such as a schedule's or an eval's, and for listings."""
        return ()
