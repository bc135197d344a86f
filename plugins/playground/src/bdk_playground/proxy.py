"""Adds a target's credentials to the requests of one browser on this machine."""

import hmac
import secrets
from collections.abc import Mapping
from contextlib import aclosing

import httpx
from starlette.requests import Request
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from bdk.errors import ForbiddenError, NotFoundError, UnavailableError
from bdk_client.client import Client
from bdk_server.web.peers import why_not_loopback

_SENT = ("accept", "content-type", "idempotency-key", "if-none-match")
_RETURNED = (
    *("cache-control", "content-disposition", "content-security-policy", "content-type", "etag"),
    *("referrer-policy", "retry-after", "x-content-type-options"),
)


class Proxy:
    """Serves the agent under `prefix`, which other pages and other users of this machine cannot guess."""

    def __init__(self, agent: Client) -> None:
        self.prefix = f"/{secrets.token_urlsafe(18)}/"
        self._agent = agent

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            raise NotFoundError("The playground's proxy carries only HTTP.")
        request = Request(scope, receive)
        path = f"/{self._admit(request)}?{scope['query_string'].decode('latin-1')}".removesuffix("?")
        body, headers = await request.body(), _only(request.headers, _SENT)
        try:
            async with aclosing(
                await self._agent.relay(path, body, headers, method=request.method, stream=True)
            ) as answer:
                headers = _only(answer.headers, _RETURNED)
                await StreamingResponse(answer.aiter_bytes(), answer.status_code, headers)(scope, receive, send)
        except httpx.RequestError:
            raise UnavailableError("The agent cannot be reached.") from None

    def _admit(self, request: Request) -> str:
        """The path below the agent's URL."""
        doubt = why_not_loopback(request.scope)
        if request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            doubt = "it comes from another site's page"
        if doubt:
            raise ForbiddenError(f"The playground's proxy refuses this request: {doubt}.")
        raw: bytes = request.scope["raw_path"]
        if not hmac.compare_digest(raw[: len(self.prefix)], self.prefix.encode()):
            raise ForbiddenError("Open the whole URL that bdk playground printed.")
        path = raw[len(self.prefix) :].decode("latin-1")
        if path.partition("/")[0] not in ("v1", "playground") or ".." in request.scope["path"].split("/"):
            raise NotFoundError("The playground's proxy serves only the playground and the agent's API.")
        return path


def _only(headers: Mapping[str, str], names: tuple[str, ...]) -> dict[str, str]:
    return {name: headers[name] for name in names if name in headers}
