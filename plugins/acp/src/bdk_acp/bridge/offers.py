"""What a bridge does for a request. Only what was named on its command line can be reached."""

import asyncio
import re
from typing import Any

import httpx
import msgspec
from attrs import frozen

from bdk.errors import BdkError, describe
from bdk_acp.bridge.frames import Request
from bdk_acp.bridge.local_agent import LocalAgent
from bdk_acp.bridge.preview import Preview

_ROUTE = re.compile(r"/(?:agent|ports/([0-9]{1,5}))(/.*)")


@frozen
class Offers:
    http: httpx.AsyncClient
    agent: LocalAgent | None
    ports: frozenset[int]
    preview: Preview | None

    async def answer(self, request: Request) -> httpx.Response:
        """The response's body is unread, and the caller closes it."""
        if request.path.partition("?")[0] == "/preview":
            return await self._preview(request.method)
        if not (route := _ROUTE.fullmatch(request.path)):
            return _refusal(404, "not_found", "A bridge has /agent/PATH, /ports/PORT/PATH and /preview.")
        if route[1] is None:
            if not self.agent:
                return _refusal(404, "no_agent", "The bridge was started without --agent.")
            secret = {"authorization": f"Bearer {self.agent.token}"}
            return await self._call(request, "127.0.0.1", self.agent.port, route[2], secret)
        if int(route[1]) not in self.ports:
            return _refusal(403, "port_not_allowed", f"The bridge was started without --allow-port {route[1]}.")
        return await self._call(request, "localhost", int(route[1]), route[2], {})

    async def _call(self, request: Request, host: str, port: int, path: str, extra: dict[str, str]) -> httpx.Response:
        try:
            url = httpx.URL(scheme="http", host=host, port=port, raw_path=path.encode("ascii"))
            outgoing = httpx.Request(request.method, url, headers=request.headers | extra, content=request.body)
            return await self.http.send(outgoing, stream=True)
        except (httpx.InvalidURL, UnicodeError) as error:
            return _refusal(400, "invalid_request", f"The request cannot be passed on: {error}")
        except httpx.HTTPError as error:
            return _refusal(502, "port_unreachable", f"Port {port} did not answer: {describe(error)}")

    async def _preview(self, method: str) -> httpx.Response:
        if not self.preview:
            return _refusal(404, "no_preview", "The bridge was started without --preview.")
        if method not in ("GET", "POST", "DELETE"):
            return _refusal(405, "method_not_allowed", "Use POST to start, DELETE to stop and GET to check.")
        try:
            if method != "GET":
                await asyncio.shield(self.preview.start() if method == "POST" else self.preview.stop())
        except BdkError as error:
            return _refusal(422, error.code, error.message)
        return _json(200, {"ok": True, **await self.preview.status()})


def _refusal(status: int, code: str, message: str) -> httpx.Response:
    return _json(status, {"ok": False, "error": code, "message": message})


def _json(status: int, data: dict[str, Any]) -> httpx.Response:
    body = httpx.ByteStream(msgspec.json.encode(data))
    return httpx.Response(status, headers={"content-type": "application/json"}, stream=body)
