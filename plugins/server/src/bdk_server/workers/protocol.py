"""What a server and its worker tell each other. They speak HTTP over a Unix socket in a private folder."""

from pathlib import Path
from typing import Any

import msgspec
from attrs import frozen

from bdk.serving import ListedAgent
from bdk_server.access import Admission
from bdk_server.launch import Plan

STATUS_PATH = "/_status"
"""No slug starts with an underscore, so the proxy never forwards this path."""
ENVELOPE_HEADER = "x-bdk-envelope"


@frozen
class Orders:
    """The one line on a worker's stdin, since arguments are public. The end of stdin tells it to drain."""

    plan: Plan
    socket_fd: int
    token: str

    def encode(self) -> bytes:
        return msgspec.json.encode(self, enc_hook=str) + b"\n"

    @classmethod
    def decode(cls, line: bytes) -> "Orders":
        return msgspec.json.decode(line, type=cls, dec_hook=lambda _, text: Path(text))


@frozen
class Envelope:
    """What the server knows about a request, and its worker could not."""

    admission: Admission
    client: tuple[str, int] | None


@frozen
class Status:
    listed: ListedAgent
    has_webhooks: bool
    health: dict[str, Any]
