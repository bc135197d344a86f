"""The manual at `/docs`, as pages that need no script."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from bdk.serving import Server
from bdk_playground.assets import file_response, page_headers

MAX_QUERY_CHARS = 200


def router(server: Server) -> APIRouter | None:
    return None if server.settings.options.get("no-docs") else manual_routes()


def manual_routes() -> APIRouter:
    # The manual is imported by each route, so that a server starts without its libraries.
    routes = APIRouter(include_in_schema=False)

    @routes.get("/docs")
    async def with_slash() -> Response:
        return RedirectResponse("docs/")

    @routes.get("/docs/assets/{name}")
    async def asset(request: Request, name: str) -> Response:
        return file_response(request, name)

    @routes.get("/docs/images/{name}")
    def image(request: Request, name: str) -> Response:
        from bdk_playground import manual

        return file_response(request, name, manual.FOLDER / "images")

    @routes.get("/docs/")
    @routes.get("/docs/{name}")
    def page(name: str = "", q: Annotated[str, Query(max_length=MAX_QUERY_CHARS)] = "") -> Response:
        from bdk_playground import manual

        pages, query = manual.pages(), q.strip()
        shown = None if query else pages.get(name.removesuffix(".md") or next(iter(pages)))
        html = _template()(pages=pages.values(), shown=shown, query=query, hits=manual.search(query))
        return HTMLResponse(html, 200 if shown or query else 404, page_headers())

    return routes


@cache
def _template() -> Callable[..., str]:
    from jinja2 import Environment

    return Environment(autoescape=True).from_string(Path(__file__).with_name("site.html").read_text("utf-8")).render
