"""The control plane's ASGI app: every pack's routers of the scope `control-plane`."""

from starlette.types import Receive, Scope, Send

from bdk import registry
from bdk.plugin import RouterSpec
from bdk_hosting.plane import alias
from bdk_hosting.plane.config import ALIAS_PREFIX
from bdk_hosting.plane.plane import Plane
from bdk_server.contributions import Contributions
from bdk_server.routing import Routes, dispatch


class App:
    def __init__(self, plane: Plane) -> None:
        self._plane = plane
        self._routes = Routes(Contributions(registry.installed()).build(RouterSpec, plane, None, {}, "control-plane"))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = self
        if scope["path"].startswith(ALIAS_PREFIX):
            return await alias.handle(self._plane, scope, receive, send)
        return await dispatch([self._routes], scope["path"], self._plane.member, scope, receive, send)
