"""Each change as a value of the SQL type `change`. It is encoded at once, so that a caller may go on to alter it."""

from typing import Any
from unicodedata import category, normalize

import msgspec

from bdk.events import encode_lines
from bdk.store import Change, Delete, DeleteSession, Dequeue, Enqueue, Postpone, Put, SaveSession
from bdk_runtime.sqlite.changes import is_held, label_of

Row = dict[str, Any]

MAX_WORD_CHARS = 200
"""An entry of a PostgreSQL index holds about 2,700 bytes."""

_encode = msgspec.json.Encoder().encode
_ACCENTS = dict.fromkeys(range(0x300, 0x370))


def prepare(change: Change) -> Row:
    match change:
        case SaveSession():
            return _save(change)
        case DeleteSession():
            return {"kind": "forget", "session_id": raw(change.session_id), "version": change.version}
        case Put():
            return _record("put", change) | {
                "at": change.expires,
                "session_id": raw(change.session_id),
                "value": _encode(change.value),
                "blob": None if change.blob is None else bytes(change.blob),
                "words": None if change.text is None else words_of(change.text),
            }
        case Delete():
            return _record("delete", change)
        case Enqueue():
            return {
                "kind": "enqueue",
                "scope": raw(change.queue),
                "key": raw(change.lane),
                "at": change.due,
                "session_id": raw(change.session_id),
                "value": _encode(change.value),
            }
        case Dequeue():
            return {"kind": "dequeue", "item": change.item_id}
        case Postpone():
            return {"kind": "postpone", "item": change.item_id, "at": change.due, "error": raw(change.error)}
    raise TypeError(f"{type(change).__name__} is not a change")


def raw(text: str | None) -> bytes | None:
    return None if text is None else text.encode()


def words_of(text: str) -> list[str]:
    """Distinct words without case or accents. PostgreSQL's own parser would make them depend on its locale."""
    plain = normalize("NFD", text.casefold()).translate(_ACCENTS)
    spaces = {ord(char): " " for char in set(plain) if category(char)[0] not in "LMN"}
    return list({word[:MAX_WORD_CHARS] for word in plain.translate(spaces).split()})


def _record(kind: str, change: Put | Delete) -> Row:
    return {"kind": kind, "scope": raw(change.namespace), "key": raw(change.key), "version": change.expect}


def _save(change: SaveSession) -> Row:
    stored, session = change.stored, change.stored.session
    return {
        "kind": "save",
        "session_id": raw(session.session_id),
        "version": stored.version,
        "next_index": stored.next_index,
        "holder": stored.holder,
        "recoveries": stored.recoveries,
        "held": is_held(stored),
        "principal": raw(session.principal),
        "root_id": raw(session.root_id),
        "updated_at": raw(session.updated_at),
        "label": raw(label_of(session)),
        "value": _encode(session),
        "last_index": change.events[-1].index if change.events else None,
        "blob": encode_lines(change.events) if change.events else None,
    }
