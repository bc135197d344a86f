"""Each change as SQL. Values are encoded at once, so that a caller may go on to alter them."""

import time
from collections.abc import Callable
from functools import partial
from sqlite3 import Connection
from typing import Any
from zlib import crc32

import msgspec

from bdk.events import encode_lines
from bdk.sessions import Session
from bdk.store import (
    ABSENT,
    Change,
    Delete,
    DeleteSession,
    Dequeue,
    Enqueue,
    Postpone,
    Put,
    SaveSession,
    StaleWriteError,
    StoredSession,
)

Step = Callable[[Connection], object]

LIVE = "(expires IS NULL OR expires > ?)"

_encode = msgspec.json.Encoder().encode


def prepare(change: Change) -> Step:
    match change:
        case SaveSession():
            chunk = (change.events[-1].index, encode_lines(change.events)) if change.events else None
            return partial(_save_session, change.stored, _encode(change.stored.session), chunk)
        case DeleteSession():
            return partial(_delete_session, change)
        case Put():
            return partial(_put, change, _encode(change.value))
        case Delete():
            return partial(_delete, change)
        case Enqueue():
            return _statement(
                "INSERT INTO items (queue, lane, due, session_id, value) VALUES (?, ?, ?, ?, ?)",
                (change.queue, change.lane, change.due, change.session_id, _encode(change.value)),
            )
        case Dequeue():
            return _statement("DELETE FROM items WHERE id = ?", (change.item_id,))
        case Postpone():
            return _statement(
                "UPDATE items SET attempts = attempts + 1, due = coalesce(?, due), parked = ?, error = ? WHERE id = ?",
                (change.due, change.due is None, change.error, change.item_id),
            )
    raise TypeError(f"{type(change).__name__} is not a change")


def scope_word(namespace: str) -> str:
    """The namespace as one word of the search index. The final digit keeps the stemmer off it."""
    return namespace.encode().hex() + "0"


def is_held(stored: StoredSession) -> bool:
    return stored.holder is not None or stored.session.running or stored.session.status in ("queued", "running")


def label_of(session: Session) -> str:
    """What a search for sessions matches."""
    return f"{session.session_id}\n{session.title or ''}\n{session.conversation or ''}".casefold()


def _statement(sql: str, parameters: tuple[Any, ...]) -> Step:
    return lambda db: db.execute(sql, parameters)


def _save_session(stored: StoredSession, encoded: bytes, chunk: tuple[int, bytes] | None, db: Connection) -> None:
    session = stored.session
    held, label = is_held(stored), label_of(session)
    row = (stored.version, stored.next_index, stored.holder, stored.recoveries, held, session.updated_at, label)
    if stored.version == 1:
        saved = db.execute(
            "INSERT INTO sessions (version, next_index, holder, recoveries, held, updated_at, label, session, id,"
            " principal, root_id) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            (*row, encoded, session.session_id, session.principal, session.root_id),
        )
    else:
        saved = db.execute(
            "UPDATE sessions SET version = ?, next_index = ?, holder = ?, recoveries = ?, held = ?, updated_at = ?,"
            " label = ?, session = ?, principal = ? WHERE id = ? AND version = ?",
            (*row, encoded, session.principal, session.session_id, stored.version - 1),
        )
    if not saved.rowcount:
        raise _stale_session(session.session_id)
    if chunk:
        last_index, lines = chunk
        db.execute("INSERT INTO chunks VALUES (?, ?, ?, ?)", (session.session_id, last_index, crc32(lines), lines))


def _delete_session(change: DeleteSession, db: Connection) -> None:
    if not db.execute(
        "DELETE FROM sessions WHERE id = ? AND version = ?", (change.session_id, change.version)
    ).rowcount:
        raise _stale_session(change.session_id)
    family = "SELECT :id UNION ALL SELECT id FROM sessions WHERE root_id = :id"
    for table in ("chunks", "records", "items"):
        db.execute(f"DELETE FROM {table} WHERE session_id IN ({family})", {"id": change.session_id})
    db.execute("DELETE FROM sessions WHERE root_id = ?", (change.session_id,))


def _stale_session(session_id: str) -> StaleWriteError:
    return StaleWriteError(f"Session {session_id} was changed or deleted by someone else. Try again.")


def _put(change: Put, value: bytes, db: Connection) -> None:
    _delete(change, db)
    searchable = change.text is not None
    added = db.execute(
        "INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
        (change.namespace, change.key, change.expires, change.session_id, searchable, value, change.blob),
    )
    if searchable:
        db.execute(
            "INSERT INTO words (rowid, scope, text) VALUES (?, ?, ?)",
            (added.lastrowid, scope_word(change.namespace), change.text),
        )


def _delete(change: Put | Delete, db: Connection) -> None:
    if change.expect is not None:
        found = db.execute(
            f"SELECT version FROM records WHERE namespace = ? AND key = ? AND {LIVE}",
            (change.namespace, change.key, time.time()),
        ).fetchone()
        if (found[0] if found else ABSENT) != change.expect:
            raise StaleWriteError(f"{change.key!r} was changed by someone else. Read it and try again.")
    db.execute("DELETE FROM records WHERE namespace = ? AND key = ?", (change.namespace, change.key))
