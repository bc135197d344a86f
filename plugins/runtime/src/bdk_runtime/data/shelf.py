"""A namespace of records as one session sees it."""

import time
from typing import Any

import msgspec
from attrs import evolve

from bdk.context import Context
from bdk.errors import InvalidError, NotFoundError, TooLargeError
from bdk.sessions import Session, is_anyone
from bdk.store import ABSENT, Delete, Put, Record, StaleWriteError, Store

MAX_KEY_BYTES = 1024
MAX_VALUE_BYTES = 2**20
MAX_FILE_BYTES = 32 * 2**20
MAX_LIMIT = 10_000


class Shelf:
    """Live data."""

    def __init__(self, store: Store, namespace: str) -> None:
        self.store = store
        self.namespace = namespace

    async def get(self, key: str) -> Record | None:
        return await self.store.get(self.namespace, key)

    async def blob(self, key: str) -> bytes | None:
        return await self.store.blob(self.namespace, key)

    async def records(self, prefix: str, limit: int, after: str | None = None, reverse: bool = False) -> list[Record]:
        return await self.store.records(self.namespace, prefix, limit=limit, after=after, reverse=reverse)

    async def search(self, query: str, limit: int) -> list[Record]:
        return await self.store.search(self.namespace, query, limit=limit)

    async def write(self, *changes: Put | Delete) -> None:
        await self.store.write(*changes)


class ScratchShelf(Shelf):
    """Live data under a layer of one session's own changes.

    A record of the layer is `{"value", "expires"}`. It outlives its expiry, or the live record would show again.
    """

    def __init__(self, store: Store, namespace: str, session_id: str) -> None:
        super().__init__(store, namespace)
        self._session_id = session_id
        self._layer = Shelf(store, name_of("scratch", session_id, namespace))

    async def get(self, key: str) -> Record | None:
        own = await self._layer.get(key)
        return _unwrap(own) if own else await super().get(key)

    async def blob(self, key: str) -> bytes | None:
        return await self._layer.blob(key) if await self._layer.get(key) else await super().blob(key)

    async def records(self, prefix: str, limit: int, after: str | None = None, reverse: bool = False) -> list[Record]:
        own = await self._changed(prefix, after, reverse)
        live = await super().records(prefix, limit + len(own), after, reverse)
        merged = {record.key: record for record in live} | own
        return sorted(filter(None, merged.values()), key=lambda record: record.key, reverse=reverse)[:limit]

    async def search(self, query: str, limit: int) -> list[Record]:
        changed = await self._changed("", None, False)
        own = filter(None, map(_unwrap, await self._layer.search(query, limit)))
        live = await super().search(query, limit + len(changed))
        return [*own, *(record for record in live if record.key not in changed)][:limit]

    async def write(self, *changes: Put | Delete) -> None:
        await self._layer.write(*[await self._redirect(change) for change in changes])

    async def _changed(self, prefix: str, after: str | None, reverse: bool) -> dict[str, Record | None]:
        changed: dict[str, Record | None] = {}
        while page := await self._layer.records(prefix, MAX_LIMIT, after, reverse):
            changed |= {record.key: _unwrap(record) for record in page}
            after = page[-1].key
        return changed

    async def _redirect(self, change: Put | Delete) -> Put:
        expect = None
        if change.expect is not None:
            own = await self._layer.get(change.key)
            seen = _unwrap(own) if own else await super().get(change.key)
            if (seen.version if seen else ABSENT) != change.expect:
                raise StaleWriteError(f"{change.key!r} was changed by someone else.")
            expect = own.version if own else ABSENT
        put = change if isinstance(change, Put) else Put("", change.key, None, expires=0)
        wrapped = {"value": put.value, "expires": put.expires}
        return evolve(
            put,
            namespace=self._layer.namespace,
            value=wrapped,
            expect=expect,
            expires=None,
            session_id=self._session_id,
        )


def _unwrap(record: Record) -> Record | None:
    expires = record.value["expires"]
    return None if expires is not None and expires <= time.time() else evolve(record, value=record.value["value"])


async def top_session(ctx: Context) -> Session | None:
    """A subagent's data is that of the session that it works for."""
    session = ctx.session
    if session is None or session.root_id is None:
        return session
    stored = await ctx.host.store.session(session.root_id)
    if stored is None:
        raise NotFoundError(f"Session {session.root_id} has been deleted.")
    return stored.session


def is_rehearsal(session: Session | None) -> bool:
    return session is not None and (session.dry_run or session.purpose == "eval")


def is_shared(session: Session) -> bool:
    """Whether what its owner keeps elsewhere must stay out of it."""
    return session.shared or is_anyone(session.principal)


def lone_caller(ctx: Context) -> str:
    """Whose memory and artifacts may be read outside a session."""
    if is_anyone(ctx.principal):
        raise InvalidError(f"Anyone may be {ctx.principal}, so it has memory and artifacts only within a session.")
    return ctx.principal


async def open_shelf(ctx: Context, namespace: str) -> Shelf:
    session = await top_session(ctx)
    if session and is_rehearsal(session):
        return ScratchShelf(ctx.host.store, namespace, session.session_id)
    return Shelf(ctx.host.store, namespace)


def name_of(kind: str, *parts: str | None) -> str:
    """A namespace that no other list of parts gives."""
    return kind + msgspec.json.encode(parts).decode()


def check_key(key: object, what: str = "key") -> str:
    if not isinstance(key, str) or not key or "\0" in key or len(key.encode(errors="replace")) > MAX_KEY_BYTES:
        raise InvalidError(f"A {what} must be text of 1 to {MAX_KEY_BYTES} bytes, with no null character.")
    return key


def check_limit(limit: int) -> int:
    if not isinstance(limit, int) or not 1 <= limit <= MAX_LIMIT:
        raise InvalidError(f"limit must be from 1 to {MAX_LIMIT:,}.")
    return limit


def check_value(value: object) -> Any:
    """The value as it will be read back."""
    try:
        encoded = msgspec.json.encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidError(f"The value has no JSON form: {error}.") from None
    if len(encoded) > MAX_VALUE_BYTES:
        raise TooLargeError(f"The value is over {MAX_VALUE_BYTES // 2**20} MiB as JSON. Keep it as a file instead.")
    return msgspec.json.decode(encoded)


def check_content(content: object) -> bytes:
    if not isinstance(content, str | bytes | bytearray):
        raise InvalidError(f"Content must be str or bytes, not {type(content).__name__}.")
    try:
        encoded = content.encode() if isinstance(content, str) else bytes(content)
    except UnicodeError as error:
        raise InvalidError(f"The content is not valid Unicode: {error}.") from None
    if len(encoded) > MAX_FILE_BYTES:
        raise TooLargeError(f"The content is over the limit of {MAX_FILE_BYTES // 2**20} MiB.")
    return encoded
