"""`/v1/mcp` and `/v1/mcp/tools`. They import `mcp` at their first request, so that an idle server does not."""

from importlib import import_module

from fastapi import APIRouter
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from bdk.serving import Mount
from bdk.threads import in_thread


class _Deferred:
    def __init__(self, mount: Mount, factory: str) -> None:
        self._mount = mount
        self._factory = factory
        self._app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._app is None:
            module = await in_thread(lambda: import_module("bdk_mcp.agent_server"))
            self._app = getattr(module, self._factory)(self._mount)
        await self._app(scope, receive, send)


def router(mount: Mount) -> APIRouter:
    factories = {"/v1/mcp": "conversation_server", "/v1/mcp/tools": "tool_server"}
    routes = [
        Route(path, _Deferred(mount, factory), methods=["POST"], include_in_schema=False)
        for path, factory in factories.items()
    ]
    return APIRouter(routes=list(routes))
