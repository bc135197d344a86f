"""`ctx.memory`."""

from bdk.clock import new_id, timestamp
from bdk.context import Context
from bdk.data import Note
from bdk.errors import InvalidError, NotFoundError, TooLargeError
from bdk.store import Delete, Put, Record
from bdk.text import shorten
from bdk_runtime.data.shelf import (
    Shelf,
    check_key,
    check_limit,
    is_shared,
    lone_caller,
    name_of,
    open_shelf,
    top_session,
)

MAX_NOTE_CHARS = 8000


class StoredMemory:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    async def save(self, text: str, *, replaces: str | None = None) -> Note:
        if not isinstance(text, str) or not text.strip():
            raise InvalidError("A note must be text, and not empty.")
        if len(text) > MAX_NOTE_CHARS:
            raise TooLargeError(f"A note holds at most {MAX_NOTE_CHARS:,} characters. Shorten or split it.")
        shelf = await self._shelf()
        note = Note(new_id("note"), text, timestamp())
        changes: list[Put | Delete] = [
            Put(shelf.namespace, note.id, {"text": text, "updated_at": note.updated_at}, text=text)
        ]
        if replaces is not None:
            old = await shelf.get(check_key(replaces, "note id"))
            if old is None:
                raise NotFoundError(f"There is no note {shorten(replaces)!r} to replace.")
            changes.append(Delete(shelf.namespace, old.key, old.version))
        await shelf.write(*changes)
        return note

    async def search(self, query: str, *, limit: int = 10) -> list[Note]:
        shelf = await self._shelf()
        return [_note(record) for record in await shelf.search(query, check_limit(limit))]

    async def forget(self, note_id: str) -> bool:
        shelf = await self._shelf()
        if await shelf.get(check_key(note_id, "note id")) is None:
            return False
        await shelf.write(Delete(shelf.namespace, note_id))
        return True

    async def list(self, *, limit: int = 100) -> list[Note]:
        shelf = await self._shelf()
        return [_note(record) for record in await shelf.records("", check_limit(limit), reverse=True)]

    async def _shelf(self) -> Shelf:
        session = await top_session(self._ctx)
        if session and is_shared(session):
            namespace = name_of("memory", session.channel, session.conversation or session.session_id)
        else:
            namespace = name_of("memory", session.principal if session else lone_caller(self._ctx))
        return await open_shelf(self._ctx, namespace)


def _note(record: Record) -> Note:
    return Note(record.key, **record.value)
