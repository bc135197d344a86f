"""The playground's page and the index of agents. Their links are relative, so they work under any prefix."""

import re
from base64 import b64encode
from hashlib import sha256

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from bdk.serving import Mount, Server
from bdk_playground.assets import STATIC, file_response, page_headers


def playground(mount: Mount) -> APIRouter | None:
    if mount.server.settings.options.get("no-playground"):
        return None
    routes = _app_at("/playground", "playground.js")

    @routes.get("/")
    async def home() -> Response:
        return RedirectResponse("playground")

    @routes.get("/playground/")
    async def without_slash(request: Request) -> Response:
        return RedirectResponse(f"../playground?{request.url.query}".rstrip("?"))

    return routes


def index(server: Server) -> APIRouter | None:
    if server.settings.options.get("no-playground") or any(not agent.prefix for agent in server.agents):
        return None
    return _app_at("/", "agents.js")


def _app_at(path: str, entry: str) -> APIRouter:
    routes = APIRouter(include_in_schema=False)
    page = (STATIC / "app.html").read_text("utf-8").replace("{entry}", entry)
    (import_map,) = re.findall(r'<script type="importmap">(.*?)</script>', page, re.DOTALL)
    headers = page_headers(f"'self' 'sha256-{b64encode(sha256(import_map.encode()).digest()).decode()}'")

    @routes.get(path)
    async def app() -> Response:
        return HTMLResponse(page, headers=headers)

    @routes.get("/playground/assets/{name:path}")
    async def asset(request: Request, name: str) -> Response:
        return file_response(request, name)

    return routes
