"""The control plane's ASGI app: every pack's routers of the scope `control-plane`."""

import logging
from collections.abc import Iterator

from fastapi import APIRouter
from starlette.types import Receive, Scope, Send

from bdk import registry
from bdk.errors import describe
from bdk.plugin import RouterSpec
from bdk_hosting.plane import alias
from bdk_hosting.plane.config import ALIAS_PREFIX
from bdk_hosting.plane.plane import Plane
from bdk_server.routing import Routes, dispatch

log = logging.getLogger("bdk.hosting")


class App:
    def __init__(self, plane: Plane) -> None:
        self._plane = plane
        self._routes = Routes(_routers(plane))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = self
        if scope["path"].startswith(ALIAS_PREFIX):
            return await alias.handle(self._plane, scope, receive, send)
        return await dispatch([self._routes], scope["path"], self._plane.member, scope, receive, send)


def _routers(plane: Plane) -> Iterator[tuple[RouterSpec, APIRouter]]:
    declared = registry.installed().declared(RouterSpec)
    for name, ((pack, spec), *_) in declared.claims.items():
        if spec.scope == "control-plane":
            try:
                if router := registry.load(declared[name].load)(plane):
                    yield spec, router
            except Exception as error:
                log.error("The router '%s' of the pack %s is left out: %s", name, pack, describe(error))
