"""A running agent as code in the same process sees it: channels, schedules, evals and tools."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from attrs import Factory, frozen

from bdk.events import Event
from bdk.models import Model
from bdk.project import Project
from bdk.sessions import OPERATOR, Caller, Mode, Receipt, Send, Session
from bdk.store import Change, Store
from bdk.target import Target
from bdk.tools import Tool

if TYPE_CHECKING:
    from bdk.context import Context

OUTBOX = "outbox"
"""The queue that gets a copy of some events of sessions whose `Origin` has `replies`, in the same transaction.

Those are `turn.completed`, `turn.failed`, `approval.requested` and `approval.resolved`. The lane is the session's
id, and the value is `{"channel", "conversation", "attributes", "event"}`. Dry runs and evals put nothing there.
"""


@frozen(kw_only=True)
class Overrides:
    """Stand-ins for an eval's session and its subagents. They are kept in memory, so such a turn is not recovered."""

    tools: Mapping[str, Callable[[dict[str, Any]], Awaitable[object]]] = Factory(dict)
    model: Callable[[str, Callable[[], Model]], Model] | None = None
    """Given a model's name and a way to open it, returns the model to use."""
    default_model: str | None = None
    """The name that `model` is given if the agent names none, so that none has to be chosen."""
    extra_tools: Sequence[Tool] = ()
    """Offered to the main agent beside its own."""
    clock: datetime | None = None
    """What tools get from `ctx.now()` in a session without `as_of`. The model is not told."""


@frozen(kw_only=True)
class Origin:
    """Where a message comes from, as vouched for by code."""

    caller: Caller = OPERATOR
    channel: str = "http"
    conversation: str | None = None
    """Messages with the same channel and conversation share a session, and need no continuation token."""
    attributes: Mapping[str, Any] = Factory(dict)
    """JSON merged into the session's attributes when the turn that reads this message starts."""
    shared: bool = False
    replies: bool = False
    """Whether the channel wants outcomes in the outbox."""
    mode: Mode = "chat"
    overrides: Overrides | None = None


class Host(Protocol):
    @property
    def project(self) -> Project: ...

    @property
    def store(self) -> Store: ...

    @property
    def state_dir(self) -> Path: ...

    def target(self, caller: Caller = OPERATOR) -> Target: ...

    async def send(self, request: Send, origin: Origin, *also: Change) -> Receipt:
        """`Target.send` for channels. `also` is stored in the same transaction as the message.

        If one of those changes is stale, a turn that the session is running restarts from its last stored step.
        """

    async def add_files(self, session_id: str, files: Mapping[str, str | bytes]) -> None:
        """Write files durably into the workspace of a session, which need not exist yet."""

    def session_id(self, channel: str, conversation: str) -> str:
        """The id that this conversation's session has, or will have."""

    def context(self, session: Session | None = None, caller: Caller = OPERATOR) -> "Context":
        """A context for author's code that is not a tool. Outside a session, it acts for `caller`."""

    def watch(self, listener: Callable[[Session, Event], None]) -> AbstractContextManager[None]:
        """Call `listener` with every event of this process as clients get it. It must return at once."""


class Dispatcher(Protocol):
    """Decides when and where a session's turns run."""

    def admit(self) -> bool:
        """Whether one more session would run at once rather than queue. Raises `OverloadedError` if neither."""

    def dispatch(self, session_id: str, drive: Callable[[], Awaitable[None]]) -> None:
        """Have `drive` awaited once there is room, unless the session is running or queued already."""

    def cancel(self, session_id: str) -> None:
        """Cancel the session's `drive`, or take it out of the queue."""

    def adopts(self, session_id: str) -> bool:
        """The session has work and no live process. Whether this process is to take it over now."""

    async def drain(self, timeout: float) -> None:
        """Start no more, wait for those that run, and cancel what is left after `timeout` seconds."""
