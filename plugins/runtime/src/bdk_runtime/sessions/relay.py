"""Passes a request, through the store, to the process that is running the session's turn."""

import asyncio
import time
from contextlib import suppress
from typing import Any, get_args

import msgspec

from bdk import errors
from bdk.clock import new_id
from bdk.sessions import Receipt
from bdk.store import Change, Delete, Put, Record, StaleWriteError
from bdk_runtime.background import Background
from bdk_runtime.sessions.intake import Intake
from bdk_runtime.sessions.logs import HeldElsewhereError, SessionLogs
from bdk_runtime.sessions.requests import Deliver, Request

ASKED, ANSWERED = "relay.asked", "relay.answered"
LISTEN_SECONDS = 0.1
POLL_SECONDS = 0.03
KEPT_SECONDS = 600
CLOSE_SECONDS = 2

_CHANGES = {kind.__name__: kind for kind in get_args(Change)}


class Relay:
    def __init__(self, logs: SessionLogs, intake: Intake, background: Background) -> None:
        self._logs = logs
        self._store = logs.store
        self._intake = intake
        self._background = background
        self._serving = Background()
        self._listener: asyncio.Task[None] | None = None

    async def ask(self, holder: str, request: Request, deadline: float) -> Any:
        """Raises `StaleWriteError` if `holder` let go of the session without answering, so it is worth trying again."""
        key = f"{holder}/{new_id('request')}"
        await self._store.write(Put(ASKED, key, _encode(request), expires=time.time() + KEPT_SECONDS))
        while not (answer := await self._store.get(ANSWERED, key)):
            stored = await self._store.session(request.session_id)
            is_late, is_alive = time.monotonic() > deadline, await self._store.is_alive(holder)
            if is_late or not is_alive or stored is None or stored.holder != holder:
                is_withdrawn = await self._take(await self._store.get(ASKED, key))
                if is_withdrawn or is_late or not is_alive:
                    raise StaleWriteError("The process that runs this session did not answer.")
            await asyncio.sleep(POLL_SECONDS)
        await self._store.write(Delete(ANSWERED, key))
        return _decode_answer(answer.value)

    def listen(self) -> None:
        """Serve other processes' requests for as long as this one runs any session."""
        if self._listener is None or self._listener.done():
            self._listener = self._background.start(self._listen())

    async def aclose(self) -> None:
        """Answer what was taken on. A command exits as soon as its turn ends, which such a request may have caused."""
        if self._listener:
            self._listener.cancel()
        await self._serving.finish(CLOSE_SECONDS)

    async def _listen(self) -> None:
        while True:
            await asyncio.sleep(LISTEN_SECONDS)
            with suppress(errors.UnavailableError):
                for asked in await self._store.records(ASKED, f"{self._store.process}/"):
                    if await self._take(asked):
                        self._serving.start(self._serve(asked))
            if not self._logs.all_active():
                return

    async def _take(self, asked: Record | None) -> bool:
        """Of the asker and the holder, only one succeeds."""
        if asked is None:
            return False
        try:
            await self._store.write(Delete(ASKED, asked.key, expect=asked.version))
        except StaleWriteError:
            return False
        return True

    async def _serve(self, asked: Record) -> None:
        answer: dict[str, Any]
        try:
            answer = {"result": msgspec.to_builtins(await self._intake.handle(_decode(asked.value)))}
        except (HeldElsewhereError, StaleWriteError) as error:
            answer = {"error": None, "message": error.message}
        except errors.BdkError as error:
            kind = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
            answer = {"error": kind.__name__, "message": error.message, "code": error.code}
        await self._store.write(Put(ANSWERED, asked.key, answer, expires=time.time() + KEPT_SECONDS))


def _encode(request: Request) -> Any:
    if isinstance(request, Deliver):
        request = msgspec.structs.replace(request, also=[(type(change).__name__, change) for change in request.also])
    return msgspec.to_builtins(request)


def _decode(value: Any) -> Request:
    request: Request = msgspec.convert(value, Request)
    if isinstance(request, Deliver):
        request.also = [msgspec.convert(change, _CHANGES[kind]) for kind, change in request.also]
    return request


def _decode_answer(answer: dict[str, Any]) -> Any:
    if "result" in answer:
        return msgspec.convert(answer["result"], Receipt | bool)
    if answer["error"] is None:
        raise StaleWriteError(answer["message"])
    raise getattr(errors, answer["error"])(answer["message"], code=answer["code"])
