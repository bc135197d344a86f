"""Hands requests under `/v1/channels/` to their channel, and lets the operator see to parked items."""

from typing import Any

import msgspec
from fastapi import APIRouter, Depends, Request, Response

from bdk.channels import web
from bdk.network import read_body
from bdk.schema import plain
from bdk.serving import Mount
from bdk.wire import to_json
from bdk_runtime.channels import parked
from bdk_runtime.channels.caps import meter_of
from bdk_runtime.channels.inbox import StoredInbox
from bdk_runtime.channels.lookup import channel_named
from bdk_server.access import operator_only


def router(mount: Mount) -> APIRouter:
    routes = APIRouter(tags=["channels"])

    async def respond(request: Request) -> Response:
        name, _, path = request.path_params["path"].partition("/")
        channel = channel_named(mount.host, name)
        query = request.query_params
        incoming = web.Request(
            method=request.method,
            path="/" + path.rstrip("/"),
            headers=dict(request.headers.items()),
            query={key: query.getlist(key) for key in query},
            body=await read_body(request.stream(), web.MAX_BODY_BYTES, request.headers.get("content-length")),
            local_dev=mount.server.settings.dev and mount.is_loopback(request.scope),
            caller=lambda: mount.caller(request.scope),
        )
        return _encode(await channel.respond(incoming, StoredInbox(mount.host, name, meter_of(mount))))

    # A plain route: acknowledging a burst should not pay for FastAPI's parameter handling.
    routes.add_route("/v1/channels/{path:path}", respond, list(web.METHODS), include_in_schema=False)
    _add_parked(routes, mount)
    return routes


def _add_parked(routes: APIRouter, mount: Mount) -> None:
    store = mount.host.store
    options: dict[str, Any] = {"dependencies": [Depends(operator_only(mount))], "response_model": None}

    @routes.get("/v1/parked", **options)
    async def list_parked() -> dict[str, Any]:
        """The deliveries and replies that kept failing."""
        return {"ok": True, "items": to_json(await parked.list_parked(store))}

    @routes.post("/v1/parked/retry", **options)
    async def retry_all() -> dict[str, Any]:
        return {"ok": True, "retried": await parked.retry(store)}

    @routes.post("/v1/parked/{item_id}/retry", **options)
    async def retry_one(item_id: str) -> dict[str, Any]:
        return {"ok": True, "retried": await parked.retry(store, item_id)}

    @routes.delete("/v1/parked", **options)
    async def discard_all() -> dict[str, Any]:
        return {"ok": True, "discarded": await parked.discard(store)}

    @routes.delete("/v1/parked/{item_id}", **options)
    async def discard_one(item_id: str) -> dict[str, Any]:
        return {"ok": True, "discarded": await parked.discard(store, item_id)}


def _encode(response: web.Response) -> Response:
    body = response.body
    if body is None:
        return Response(None, response.status, response.headers)
    if isinstance(body, str | bytes):
        media_type = "text/plain" if isinstance(body, str) else "application/octet-stream"
        return Response(body, response.status, response.headers, media_type)
    return Response(msgspec.json.encode(body, enc_hook=plain), response.status, response.headers, "application/json")
