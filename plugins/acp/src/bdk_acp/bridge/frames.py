"""HTTP exchanges on one WebSocket: each binary message is one frame, in MessagePack."""

import re

import msgspec

from bdk.errors import InvalidError
from bdk.text import shorten

MAX_REQUEST_BYTES = 48 * 2**20
CHUNK_BYTES = 2**17
WINDOW = 16
"""How many chunks of one response may be unacknowledged, so that a slow reader holds up only itself."""
MAX_EXCHANGES = 100
REPLACED = 4409
"""The close code for a connection whose name a newer one took."""
LAPSED = 4401
"""The close code for a connection whose token has expired, or whose key was revoked."""


class Token(msgspec.Struct, rename="camel"):
    token: str
    expires_in: int
    """Seconds, so that the two clocks need not agree."""


class Renew(msgspec.Struct, tag=True):
    """Puts a new token in the place of the connection's own."""

    token: str


class Frame(msgspec.Struct, tag=True):
    id: int


class Request(Frame):
    method: str
    path: str
    """Percent-encoded, with the query."""
    headers: dict[str, str]
    body: bytes


class Ack(Frame):
    pass


class Cancel(Frame):
    pass


class Head(Frame):
    status: int
    headers: dict[str, str]


class Chunk(Frame):
    data: bytes


class End(Frame):
    is_whole: bool


encode = msgspec.msgpack.encode
from_plane: msgspec.msgpack.Decoder[Request | Ack | Cancel] = msgspec.msgpack.Decoder(Request | Ack | Cancel)
from_bridge: msgspec.msgpack.Decoder[Head | Chunk | End | Renew] = msgspec.msgpack.Decoder(Head | Chunk | End | Renew)


def bridge_name(text: str) -> str:
    if not re.fullmatch(r"\w{1,64}", text, re.ASCII):
        raise InvalidError(f"A bridge's name is 1 to 64 letters, digits and underscores, unlike {shorten(text)!r}.")
    return text.lower()
