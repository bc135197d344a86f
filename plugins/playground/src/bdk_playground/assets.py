"""Static files, and the headers that every page is sent with."""

from collections.abc import Mapping
from functools import cache
from hashlib import sha256
from pathlib import Path

from fastapi import Request, Response

from bdk.errors import NotFoundError

STATIC = Path(__file__).with_name("static")
_SCRIPT = "text/javascript"
_MEDIA_TYPES = {".js": _SCRIPT, ".mjs": _SCRIPT, ".css": "text/css", ".svg": "image/svg+xml", ".png": "image/png"}


def page_headers(scripts: str = "'none'") -> dict[str, str]:
    policy = (
        f"default-src 'none'; script-src {scripts}; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    )
    return {
        "Content-Security-Policy": policy,
        "Cache-Control": "no-cache",
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
    }


def file_response(request: Request, name: str, folder: Path = STATIC) -> Response:
    if (file := _files(folder).get(name)) is None:
        raise NotFoundError("There is no such file.")
    content = file.read_bytes()
    headers = page_headers() | {"ETag": f'"{sha256(content).hexdigest()[:24]}"'}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return Response(content, media_type=_MEDIA_TYPES[file.suffix], headers=headers)


@cache
def _files(folder: Path) -> Mapping[str, Path]:
    """Requests choose from this list, so no path of theirs reaches the disk."""
    return {file.relative_to(folder).as_posix(): file for file in folder.rglob("*") if file.suffix in _MEDIA_TYPES}
