"""Finds the router for a request without trying every pack's routes."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from fastapi import APIRouter
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException
from starlette.routing import Route, WebSocketRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from bdk.plugin import RouterSpec
from bdk.text import shorten


class Endpoint(NamedTuple):
    pattern: re.Pattern[str]
    methods: frozenset[str] | None
    """`WEBSOCKET` counts as one. `None` is any."""
    public: bool
    app: ASGIApp


class Routes:
    """Routers in the order given, with their routes indexed by the first two segments of the path."""

    def __init__(self, routers: Iterable[tuple[RouterSpec, APIRouter]]) -> None:
        self.routers = dict(routers)
        self.names = frozenset(spec.name for spec in self.routers)
        keyed = [item for spec, router in self.routers.items() for item in _endpoints(spec, router)]
        self._unkeyed = [endpoint for key, endpoint in keyed if key is None]
        self._index = {
            wanted: [endpoint for key, endpoint in keyed if key in (wanted, None)]
            for wanted in {key for key, _ in keyed if key is not None}
        }

    def find(self, path: str, method: str, allowed: set[str]) -> Endpoint | None:
        """If the path has routes for other methods only, those methods are added to `allowed`."""
        for endpoint in self._index.get(_key(path), self._unkeyed):
            if endpoint.pattern.fullmatch(path):
                if endpoint.methods is None or method in endpoint.methods:
                    return endpoint
                allowed.update(endpoint.methods)
        return None


async def dispatch(
    tables: Iterable[Routes],
    path: str,
    authenticate: Callable[[Mapping[str, Any]], object],
    scope: Scope,
    receive: Receive,
    send: Send,
    hint: str = "",
) -> None:
    method = scope.get("method", "WEBSOCKET")
    allowed: set[str] = set()
    for table in tables:
        if endpoint := table.find(path, method, allowed):
            if not endpoint.public:
                authenticate(scope)
            return await endpoint.app(scope, receive, send)
    if methods := ", ".join(sorted(allowed - {"WEBSOCKET"})):
        raise HTTPException(405, f"This route takes {methods}, not {method}.", {"Allow": methods})
    raise HTTPException(404, f"There is no route {shorten(scope['path'])}. {hint}".strip())


def _key(path: str) -> tuple[str, ...]:
    return tuple(path.split("/", 3)[1:3])


def _endpoints(spec: RouterSpec, router: APIRouter) -> Iterable[tuple[tuple[str, ...] | None, Endpoint]]:
    app = AsyncExitStackMiddleware(router)
    for route in iter_route_contexts(router.routes):
        key: tuple[str, ...] | None = _key(route.path_format or "/{any}")
        if any("{" in segment for segment in key or ()):
            key = None
        methods = None
        if isinstance(route.original_route, WebSocketRoute):
            methods = frozenset({"WEBSOCKET"})
        elif isinstance(route.original_route, Route) and route.methods:
            methods = frozenset(route.methods | {"HEAD"} if "GET" in route.methods else route.methods)
        if pattern := getattr(route, "path_regex", None):
            yield key, Endpoint(pattern, methods, spec.public, app)
