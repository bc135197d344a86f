"""The outermost layer of a server: the body limit, the error shape, and the requests in flight."""

import asyncio
import contextlib
from typing import Any

from attrs import define
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bdk.errors import BdkError, UnavailableError
from bdk_server.web.errors import error_response, log

MAX_BODY_BYTES = 64 * 2**20
"""Room for 32 MiB of attachments as base64, and a message."""

_QUIET_SECONDS = 0.1


@define(eq=False)
class _Exchange:
    """One request, counting what comes in and noting what has gone out."""

    task: asyncio.Task[Any] | None
    upstream_receive: Receive
    upstream_send: Send
    limit: int
    received: int = 0
    sent: int = 0
    cut_off: bool = False
    open_ended: bool = False
    is_event_stream: bool = False

    async def receive(self) -> Message:
        message = await self.upstream_receive()
        self.received += len(message.get("body", b""))
        self.check_size(self.received)
        return message

    async def send(self, message: Message) -> None:
        self.sent += 1
        if message["type"] == "http.response.start":
            headers = dict(message.get("headers", ()))
            self.open_ended = b"content-length" not in headers
            self.is_event_stream = headers.get(b"content-type", b"").startswith(b"text/event-stream")
        elif not message.get("more_body"):
            self.open_ended = False
        await self.upstream_send(message)

    def check_size(self, size: int) -> None:
        if size > self.limit:
            # Not a BdkError, which FastAPI would report as a malformed body.
            raise HTTPException(413, f"The request's body is over the limit of {self.limit / 2**20:g} MiB.")


class Gateway:
    def __init__(self, app: ASGIApp, max_body_bytes: int = MAX_BODY_BYTES) -> None:
        self._app = app
        self._limit = max_body_bytes
        self._exchanges: set[_Exchange] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange = _Exchange(asyncio.current_task(), receive, send, self._limit)
        self._exchanges.add(exchange)
        try:
            for name, value in scope["headers"]:
                if name == b"content-length" and value.isdigit():
                    exchange.check_size(int(value))
            await self._app(scope, exchange.receive, exchange.send)
        except ClientDisconnect:
            pass
        except asyncio.CancelledError:
            if not exchange.cut_off:
                raise
            if not exchange.sent:
                await _refuse(scope, receive, send, UnavailableError("The server is shutting down. Try again."))
            elif exchange.open_ended and (exchange.is_event_stream or is_feed(scope)):
                # A feed may end anywhere. Any other response that is cut short must not look complete.
                with contextlib.suppress(asyncio.CancelledError):  # uvicorn gives up on a client that does not read.
                    await send({"type": "http.response.body"})
        except Exception as error:
            if not exchange.sent:
                await _refuse(scope, receive, send, error)
            else:
                # The connection closes without the body's end, so the client knows that it has only a part.
                log.warning("A response broke off: %s", error, exc_info=None if isinstance(error, BdkError) else error)
        finally:
            self._exchanges.discard(exchange)

    async def close(self, timeout: float) -> None:
        """Wait for unanswered requests and for responses that still flow, then cut off the rest."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(max(timeout, _QUIET_SECONDS)):
                while progress := {exchange: exchange.sent for exchange in self._exchanges}:
                    await asyncio.sleep(_QUIET_SECONDS)
                    if all(0 < exchange.sent == progress.get(exchange) for exchange in self._exchanges):
                        break
        tasks = []
        for exchange in self._exchanges:
            if exchange.task:
                exchange.cut_off = True
                exchange.task.cancel()
                tasks.append(exchange.task)
        if tasks:
            await asyncio.wait(tasks, timeout=1)


def is_feed(scope: Scope) -> bool:
    """Whether the request follows a session, or is a WebSocket, and so has no end to wait for."""
    return scope["type"] == "websocket" or (
        scope["path"].endswith("/stream") and b"until=" not in scope["query_string"]
    )


async def _refuse(scope: Scope, receive: Receive, send: Send, error: Exception) -> None:
    response = error_response(error)
    if scope["type"] == "websocket" and "websocket.http.response" not in scope.get("extensions", {}):
        await send({"type": "websocket.close", "code": 1008})
    else:
        await response(scope, receive, send)
