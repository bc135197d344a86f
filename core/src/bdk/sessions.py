"""Sessions as callers see them, and the requests that start and continue them."""

from base64 import b64encode
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from attrs import Factory, frozen

from bdk.usage import Cost, Usage

Mode = Literal["chat", "task"]
Admission = Literal["preempt", "coalesce", "steer"]
"""What a message does to a busy session: interrupt the turn, wait for the next, or join it between steps."""
Status = Literal["queued", "running", "parked", "waiting", "completed", "failed"]
"""A `parked` turn waits for an approval. `completed` and `failed` are the ends of task sessions."""

MAX_MESSAGE_CHARS = 4_000_000
MAX_ATTACHED_BYTES = 32 * 2**20
MAX_WORKSPACE_FILES = 10_000
MAX_WAITING_MESSAGES = 1000
MAX_LABEL_CHARS = 1000
MAX_PAGE = 1000


@frozen
class Caller:
    principal: str
    is_operator: bool = False
    """An operator may see and steer every session; anyone else, only their own."""


OPERATOR = Caller("operator", is_operator=True)
ANONYMOUS_PRINCIPAL = "anonymous"
PEER_PRINCIPAL = "agent:"
"""Followed by the slug of an agent that calls another."""


def is_anyone(principal: str) -> bool:
    """Whether any number of people may be behind the name: a peer asks for whoever is talking to it."""
    return principal == ANONYMOUS_PRINCIPAL or principal.startswith(PEER_PRINCIPAL)


# By content, since providers refuse an image whose stated type is wrong, and file names often are.
_SIGNATURES: list[tuple[int, bytes, Any]] = [
    (0, b"\x89PNG", "image/png"),
    (0, b"\xff\xd8\xff", "image/jpeg"),
    (0, b"GIF8", "image/gif"),
    (8, b"WEBP", "image/webp"),
]


@frozen
class Image:
    media_type: Literal["image/png", "image/jpeg", "image/gif", "image/webp"]
    data: str
    """Base64."""

    @staticmethod
    def of(content: bytes) -> "Image | None":
        """`None` unless it is a PNG, JPEG, GIF or WebP."""
        for offset, signature, media_type in _SIGNATURES:
            if content.startswith(signature, offset):
                return Image(media_type, b64encode(content).decode())
        return None


@frozen(kw_only=True)
class Send:
    """A message. Without `session_id` it starts a session, which `title`, `dry_run`, `as_of` and `purpose` set up."""

    message: str
    session_id: str | None = None
    continuation_token: str | None = None
    admission: Admission = "preempt"
    idempotency_key: str | None = None
    images: list[Image] = Factory(list)
    workspace_files: dict[str, str] = Factory(dict)
    title: str | None = None
    dry_run: bool = False
    as_of: datetime | None = None
    purpose: Literal["eval"] | None = None


@frozen(kw_only=True)
class Receipt:
    """The message is stored. Its events begin at `index`."""

    session_id: str
    continuation_token: str
    turn_id: str | None = None
    index: int = 0
    playground_url: str | None = None
    trace_url: str | None = None


@frozen(kw_only=True)
class Approval:
    call_id: str
    tool_name: str
    args: Any


@frozen(kw_only=True)
class Session:
    session_id: str
    principal: str
    channel: str = "http"
    conversation: str | None = None
    """The channel's key for the thread or pull request."""
    attributes: dict[str, Any] = Factory(dict)
    """What the channel keeps with the session, such as where to reply."""
    shared: bool = False
    """Whether several people take part."""
    replies: bool = False
    """Whether outcomes go to the channel through the outbox."""
    mode: Mode = "chat"
    title: str | None = None
    dry_run: bool = False
    as_of: datetime | None = None
    purpose: Literal["eval"] | None = None
    subagent: str | None = None
    """For a subagent's session, its path of ids, such as `research/web`."""
    root_id: str | None = None
    """For a subagent's session, the top session, whose workspace it shares."""
    continuation_token: str = ""
    status: Status = "waiting"
    running: bool = False
    approvals: list[Approval] = Factory(list)
    turn_count: int = 0
    usage: Usage = Usage()
    cost: Cost = Cost()
    created_at: str = ""
    updated_at: str = ""


@frozen
class SessionPage:
    sessions: list[Session]
    next_cursor: str | None = None


@frozen
class TotalCost:
    """What all of a caller's sessions have spent. `priced_usd` leaves out the `unpriced_count` that have no price."""

    session_count: int
    usage: Usage
    cost: Cost
    priced_usd: float
    unpriced_count: int


def trace_path(folder: Path, session_id: str) -> Path:
    """Where `bdk run` saves a session's events by default. An id from a server does not get to choose the folder."""
    return folder / "traces" / Path(f"{session_id}.ndjson").name
