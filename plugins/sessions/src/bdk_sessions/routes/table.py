"""Declares routes that skip FastAPI's dependency injection, which would cost as much as the work they do."""

import re
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any, cast

import msgspec
from attrs import frozen
from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from bdk.schema import Schema, wire_schema_of
from bdk.serving import Mount
from bdk.target import Target
from bdk.wire import to_json
from bdk_sessions.refusals import Refusal

JSON = "application/json"
NDJSON = "application/x-ndjson"
TEXT: Schema = {"type": "string"}


@frozen
class Call:
    """One request, with the agent as its caller may use it."""

    request: Request
    mount: Mount
    target: Target

    def path(self, name: str) -> str:
        return str(self.request.path_params[name])


Handler = Callable[[Call], Awaitable[object]]
"""Returns a `Response`, or a value to send as JSON."""


def json_response(data: object) -> Response:
    return Response(msgspec.json.encode(data), media_type=JSON)


class RouteTable:
    def __init__(self, tag: str) -> None:
        self._tag = tag
        self._routes: list[tuple[str, str, Handler, dict[str, Any]]] = []

    def route(
        self,
        method: str,
        path: str,
        *,
        returns: type | Mapping[str, Schema],
        body: Schema | None = None,
        query: Mapping[str, Schema] = {},
        headers: Mapping[str, Schema] = {},
    ) -> Callable[[Handler], Handler]:
        """The keywords are for the OpenAPI document. `returns` is a type, or schemas by media type."""
        content = returns if isinstance(returns, Mapping) else {JSON: wire_schema_of(returns)}
        places = {"path": dict.fromkeys(re.findall(r"{(\w+)", path), TEXT), "query": query, "header": headers}
        operation: dict[str, Any] = {
            "parameters": [
                {"name": name, "in": place, "required": place == "path", "schema": schema}
                for place, schemas in places.items()
                for name, schema in schemas.items()
            ],
            "responses": {"200": {"content": _content(content)}, "4XX": _REFUSAL},
        }
        if body:
            operation["requestBody"] = {"required": bool(body.get("required")), "content": _content({JSON: body})}

        def add(handler: Handler) -> Handler:
            self._routes.append((method, path, handler, operation))
            return handler

        return add

    def router(self, mount: Mount) -> APIRouter:
        router = APIRouter(route_class=_DirectRoute, tags=[self._tag])
        for method, path, handler, operation in self._routes:
            router.add_api_route(
                path,
                _endpoint(mount, handler),
                methods=[method],
                name=handler.__name__,
                description=handler.__doc__,
                response_class=Response,
                openapi_extra=operation,
            )
        return router


class _DirectRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return cast("Callable[[Request], Coroutine[Any, Any, Response]]", self.endpoint)


def _endpoint(mount: Mount, handler: Handler) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        result = await handler(Call(request, mount, mount.host.target(mount.caller(request.scope))))
        return result if isinstance(result, Response) else json_response(to_json(result))

    return endpoint


def _content(schemas: Mapping[str, Schema]) -> dict[str, Any]:
    return {media_type: {"schema": schema} for media_type, schema in schemas.items()}


_REFUSAL = {"description": "The request was refused.", "content": _content({JSON: wire_schema_of(Refusal)})}
