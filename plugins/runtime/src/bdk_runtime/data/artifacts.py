"""`ctx.artifacts`, and what the artifact routes serve.

Each artifact is one record, plus a pointer in every list that shows it, so that no listing has to filter.
"""

import hashlib
import re
from contextlib import suppress
from typing import Any

import msgspec
from attrs import evolve, frozen

from bdk.clock import new_id, timestamp
from bdk.context import Context
from bdk.errors import InvalidError, NotFoundError
from bdk.sessions import Caller, Session
from bdk.store import ABSENT, Delete, Put, StaleWriteError, Store
from bdk.target import Artifact
from bdk.text import shorten
from bdk_runtime.data.shelf import (
    check_content,
    check_key,
    check_limit,
    check_value,
    is_rehearsal,
    is_shared,
    lone_caller,
    name_of,
    top_session,
)

NAMESPACE = "artifacts"

_MEDIA_TYPE = re.compile(r"[\w.+-]{1,127}/[\w.+-]{1,127}(; ?[\w-]{1,40}=[\w.+-]{1,70}){0,4}", re.ASCII)


@frozen
class _Stored:
    artifact: Artifact
    owner: str
    position: str
    """The key of its pointers."""


class StoredArtifacts:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    async def tag(
        self,
        kind: str,
        title: str,
        *,
        data: Any = None,
        content: str | bytes | None = None,
        media_type: str | None = None,
        key: str | None = None,
    ) -> Artifact:
        session = await top_session(self._ctx)
        session_id = session.session_id if session else None
        kind, title, data = check_key(kind, "kind"), check_key(title, "title"), check_value(data)
        blob = msgspec.json.encode(data) if content is None else check_content(content)
        now = timestamp()
        artifact = Artifact(
            id=new_id("art") if key is None else _keyed_id(self._owner(session), session_id, kind, check_key(key)),
            kind=kind,
            title=title,
            session_id=session_id,
            media_type=_media_type(media_type, content),
            size=len(blob),
            data=data,
            created_at=now,
            updated_at=now,
        )
        artifact = await _save(self._ctx.host.store, artifact, blob, self._owner(session), session)
        if session and self._ctx.call_id:
            await self._ctx.record("artifact.tagged", {"id": artifact.id, "kind": kind, "title": title})
        return artifact

    async def read(self, artifact_id: str) -> tuple[str, bytes]:
        session = await top_session(self._ctx)
        stored = await _load(self._ctx.host.store, artifact_id)
        if session and is_shared(session):  # The owner's other work would be read out to everyone.
            allowed = stored and stored.artifact.session_id == session.session_id
        else:
            allowed = stored and stored.owner == (session.principal if session else lone_caller(self._ctx))
        return await _content(self._ctx.host.store, artifact_id, stored if allowed else None)

    async def list(self, *, kind: str | None = None, limit: int = 100) -> list[Artifact]:
        session = await top_session(self._ctx)
        scope = ("session", session.session_id) if session else ("owner", lone_caller(self._ctx))
        listing = _listing(*scope, kind)
        return [stored.artifact for stored in await _list(self._ctx.host.store, listing, limit)]

    def _owner(self, session: Session | None) -> str:
        return session.principal if session else self._ctx.principal


async def list_artifacts(
    store: Store, caller: Caller, *, session_id: str | None = None, kind: str | None = None, limit: int = 100
) -> list[Artifact]:
    """Most recently updated first."""
    if session_id is not None:
        listing = _listing("session", session_id, kind)
    else:
        listing = _listing("all", "", kind) if caller.is_operator else _listing("owner", caller.principal, kind)
    return [stored.artifact for stored in await _list(store, listing, limit) if _may_see(caller, stored)]


async def artifact_content(store: Store, caller: Caller, artifact_id: str) -> tuple[str, bytes]:
    """The media type and the bytes. Someone else's artifact looks like none at all."""
    stored = await _load(store, artifact_id)
    return await _content(store, artifact_id, stored if stored and _may_see(caller, stored) else None)


def _may_see(caller: Caller, stored: _Stored) -> bool:
    return caller.is_operator or stored.owner == caller.principal


def _listing(scope: str, name: str, kind: str | None) -> str:
    return name_of(NAMESPACE, scope, name, kind)


def _keyed_id(*parts: str | None) -> str:
    return "art_" + hashlib.sha256(name_of("", *parts).encode()).hexdigest()[:28]


def _media_type(given: str | None, content: str | bytes | None) -> str:
    if given is not None:
        if not _MEDIA_TYPE.fullmatch(given):
            raise InvalidError(f"{shorten(given)!r} is not a media type, such as text/csv.")
        return given
    if content is None:
        return "application/json"
    return "text/plain; charset=utf-8" if isinstance(content, str) else "application/octet-stream"


async def _save(store: Store, artifact: Artifact, blob: bytes, owner: str, session: Session | None) -> Artifact:
    scopes = [("session", session.session_id)] if session else []
    if not is_rehearsal(session):
        scopes += [("all", ""), ("owner", owner)]
    listings = [_listing(*scope, kind) for scope in scopes for kind in (None, artifact.kind)]
    while True:
        record = await store.get(NAMESPACE, artifact.id)
        removals = []
        if record:
            old = msgspec.convert(record.value, _Stored)
            artifact = evolve(artifact, created_at=old.artifact.created_at)
            removals = [Delete(listing, old.position) for listing in listings]
        new = _Stored(artifact, owner, new_id("at"))
        expect = record.version if record else ABSENT
        with suppress(StaleWriteError):
            await store.write(
                Put(NAMESPACE, artifact.id, new, expect, session_id=artifact.session_id, blob=blob),
                *removals,
                *(Put(listing, new.position, artifact.id, session_id=artifact.session_id) for listing in listings),
            )
            return artifact


async def _load(store: Store, artifact_id: str) -> _Stored | None:
    record = await store.get(NAMESPACE, artifact_id)
    return msgspec.convert(record.value, _Stored) if record else None


async def _list(store: Store, listing: str, limit: int) -> list[_Stored]:
    pointers = await store.records(listing, limit=check_limit(limit), reverse=True)
    return [stored for pointer in pointers if (stored := await _load(store, pointer.value))]


async def _content(store: Store, artifact_id: str, stored: _Stored | None) -> tuple[str, bytes]:
    if stored is None or (content := await store.blob(NAMESPACE, artifact_id)) is None:
        raise NotFoundError(f"There is no artifact {shorten(artifact_id)!r}.", code="unknown_artifact")
    return stored.artifact.media_type, content
