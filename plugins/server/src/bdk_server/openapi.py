"""An agent's OpenAPI document, made when it is first asked for."""

from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Request
from fastapi.openapi.utils import get_openapi
from fastapi.responses import JSONResponse

from bdk_server.mount import AgentMount

_ERROR = {
    "type": "object",
    "required": ["ok", "error", "message"],
    "properties": {"ok": {"const": False}, "error": {"type": "string"}, "message": {"type": "string"}},
}
_FAILURE = {
    "description": "A failure",
    "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}},
}


def router(mount: AgentMount) -> APIRouter:
    routes = APIRouter(include_in_schema=False)
    document = cache(lambda: _document(mount))

    @routes.get("/openapi.json")
    @routes.get("/v1/openapi.json")
    async def openapi(request: Request) -> JSONResponse:
        public_url = mount.server.settings.public_url
        base = public_url + mount.prefix if public_url else request.scope.get("root_path") or "/"
        return JSONResponse({**document(), "servers": [{"url": base}]})

    return routes


def _document(mount: AgentMount) -> dict[str, Any]:
    about = {"title": mount.host.project.name, "version": version("bdk-server")}
    paths: dict[str, dict[str, Any]] = {}
    schemas: dict[str, Any] = {"Error": _ERROR}
    for table in [mount.routes()] if mount.prefix else [mount.routes(), mount.server.routes]:
        for spec, each in table.routers.items():
            part = get_openapi(title=about["title"], version=about["version"], routes=each.routes)
            schemas |= part.get("components", {}).get("schemas", {})
            for path, operations in part["paths"].items():
                for method, operation in operations.items():
                    # FastAPI's own shape for invalid input is never sent.
                    operation["responses"].pop("422", None)
                    operation["responses"].setdefault("default", _FAILURE)
                    operation["security"] = [] if spec.public else [{"bearer": []}]
                    paths.setdefault(path, {}).setdefault(method, operation)
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    components = {"schemas": schemas, "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}}}
    return {"openapi": "3.1.0", "info": about, "paths": paths, "components": components}
